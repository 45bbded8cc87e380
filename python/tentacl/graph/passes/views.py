"""Merges neighbouring reshapes, and neighbouring transposes, and drops what changes nothing."""

from tentacl._core.dims import same
from tentacl.graph.graph import Graph, Node
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS


def _changes_nothing(node: Node) -> bool:
    x = node.operands[0]
    if node.op == "transpose":
        return bool(node.parameters["axes"] == tuple(range(x.ndim)))
    if node.op == "slice":
        return same(node.parameters["ranges"], tuple((0, size, 1) for size in x.shape))
    return same(node.result.shape, x.shape) and node.result.dtype == x.dtype


def cancel_views(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        if (node.op not in VIEWS and node.op != "astype") or type(node.operands[0]) is not Value:
            return None
        inner = graph.producer(node.operands[0], node.op)
        if inner and node.op == "transpose":
            first = inner.parameters["axes"]
            node.parameters = {"axes": tuple(first[axis] for axis in node.parameters["axes"])}
        if inner and node.op in ("transpose", "reshape"):
            node.operands = inner.operands
        return node.operands[0] if _changes_nothing(node) else None

    graph.rewrite(rule)
    graph.prune()
