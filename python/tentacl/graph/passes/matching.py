"""Small questions about nodes, for the passes that look for a formula."""

import math
from collections.abc import Iterator
from typing import Any

from tentacl.graph.graph import Graph, Node

ACTIVATIONS = frozenset(
    """activate elu gelu hardsigmoid hardswish leaky_relu relu relu6 sigmoid silu softplus
    tanh""".split()
)


def is_plain(node: Node | None) -> bool:
    """Whether there is a node, and it is its bare operator on floats of one dtype."""
    if node is None or node.result.dtype.kind != "f":
        return False
    is_bare = node.parameters.keys() <= {"axis", "keepdims", "exponent"}
    return is_bare and all(x.dtype == node.result.dtype for x in node.values)


def both_orders(node: Node) -> Iterator[tuple[Any, Any]]:
    """Yield a binary node's operands, and again swapped if its operator allows."""
    first, second = node.operands
    yield first, second
    if node.op in ("add", "multiply"):
        yield second, first


def is_number(operand: Any) -> bool:
    return type(operand) in (int, float)


def private_plain(graph: Graph, value: Any, *ops: str) -> Node | None:
    """Return the plain node that gives a value, if it is one of these and can be absorbed."""
    node = graph.private_producer(value, *ops)
    return node if is_plain(node) else None


def scaling(node: Node | None) -> tuple[Any, float] | None:
    """Return x and the number, if a node is x times a positive one, or x over its reciprocal."""
    if node is not None and node.op in ("multiply", "divide") and is_plain(node):
        for x, number in both_orders(node):
            if is_number(number) and 0 < number < math.inf:
                return x, 1 / number if node.op == "divide" else number
    return None


def without_scale(graph: Graph, value: Any) -> tuple[Any, float]:
    """The same for a value whose node can be absorbed; any other is itself times 1."""
    return scaling(graph.private_producer(value, "multiply", "divide")) or (value, 1)
