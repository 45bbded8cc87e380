"""Small questions about nodes, for the passes that look for a formula."""

from collections.abc import Iterator
from typing import Any

from tentacl.graph.graph import Graph, Node


def is_plain(node: Node | None) -> bool:
    """Whether there is a node, and it is its bare operator on floats of one dtype."""
    if node is None or node.result.dtype.kind != "f":
        return False
    is_bare = node.parameters.keys() <= {"axis", "keepdims", "exponent"}
    return is_bare and all(x.dtype == node.result.dtype for x in node.values)


def private_node(graph: Graph, value: Any, *ops: str) -> Node | None:
    """The plain node of one of these operators that makes a value, if only one node reads that."""
    node = graph.private_producer(value, *ops)
    return node if is_plain(node) else None


def both_orders(node: Node) -> Iterator[tuple[Any, Any]]:
    """Yield a binary node's operands, and again swapped if its operator allows."""
    first, second = node.operands
    yield first, second
    if node.op in ("add", "multiply"):
        yield second, first


def is_number(operand: Any) -> bool:
    return type(operand) in (int, float)
