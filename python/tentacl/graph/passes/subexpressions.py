"""Computes once what several nodes compute alike."""

from tentacl._core.dims import Dim
from tentacl.graph.graph import Graph, Node
from tentacl.graph.value import Value


def merge_common_subexpressions(graph: Graph) -> None:
    seen: dict[object, Node] = {}

    def rule(node: Node) -> tuple[Value, ...] | None:
        # As keys, 1, 1.0 and True would be one scalar, and so would 0.0 and -0.0.
        operands = [id(x) if type(x) in (Value, Dim) else repr(x) for x in node.operands]
        key = (node.op, node.result.shape, *operands, *node.parameters.items())
        first = seen.setdefault(key, node)
        return None if first is node else first.results

    graph.rewrite(rule)
