"""Turns constants of one element into scalars, which programs keep in registers."""

from typing import Any

from tentacl.graph.graph import Graph, Node
from tentacl.graph.value import Value

_OPERATORS = frozenset(
    "add subtract multiply divide maximum minimum clip squared_difference".split()
)


def inline_scalars(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        if node.op not in _OPERATORS or node.result.dtype.kind != "f":
            return None
        tensors = [x for x in node.values if x.constant is None or x.constant.size != 1]
        if len(tensors) in (0, len(node.values)) or "quantized" in node.parameters:
            return None
        # A scalar has neither a dtype nor a rank of its own, so the others must give the same.
        if any(x.dtype != node.result.dtype for x in node.values):
            return None
        if max(x.ndim for x in tensors) != node.result.ndim:
            return None

        def inlined(x: Any) -> Any:
            is_single = type(x) is Value and x.constant is not None and x.constant.size == 1
            return x.constant.item() if is_single else x

        return graph.redo(node, list(map(inlined, node.operands)))

    graph.rewrite(rule)
