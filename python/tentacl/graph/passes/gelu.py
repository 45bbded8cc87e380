"""Finds GELU that is written out: x * (erf(x / sqrt(2)) + 1) / 2, with the factors in any order."""

import math
from typing import Any

from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import both_orders, is_number, is_plain, private_node
from tentacl.graph.value import Value


def _factors(graph: Graph, node: Node, levels: int = 2) -> list[Any]:
    """The operands of a product, and those of the products that only it reads."""
    first, second = node.operands
    if node.op == "divide":
        if not is_number(second) or second == 0:
            return [node.result]
        second = 1 / second
    if levels == 1:
        return [first, second]
    parts = [(x, private_node(graph, x, "multiply", "divide")) for x in (first, second)]
    return [
        each
        for x, inner in parts
        for each in (_factors(graph, inner, levels - 1) if inner else [x])
    ]


def _is_scaled(factors: list[Any], values: list[Any], scale: float) -> bool:
    """Whether the factors are these values, and numbers that come to the scale in float32."""
    others = [x for x in factors if not is_number(x)]
    return sorted(map(id, others)) == sorted(map(id, values)) and math.isclose(
        math.prod(filter(is_number, factors)), scale, rel_tol=1e-7
    )


def _erf_argument(graph: Graph, gate: Any) -> Node | None:
    """The product in erf(product) + 1."""
    total = private_node(graph, gate, "add")
    for term, one in both_orders(total) if total else []:
        if (erf := private_node(graph, term, "erf")) and is_number(one) and one == 1:
            return private_node(graph, erf.operands[0], "multiply", "divide")
    return None


def find_gelu(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        if node.op not in ("multiply", "divide") or not is_plain(node):
            return None
        factors = _factors(graph, node)
        values = [x for x in factors if not is_number(x)]
        for x, gate in (values, values[::-1]) if len(values) == 2 else []:
            argument = _erf_argument(graph, gate)
            if (
                argument
                and _is_scaled(factors, values, 0.5)
                and _is_scaled(_factors(graph, argument), [x], math.sqrt(0.5))
            ):
                return graph.add("gelu", (x,), {})[0]
        return None

    graph.rewrite(rule)
