"""Finds GELU that is written out: x * (1 + erf(x / sqrt(2))) / 2, multiplied in any order."""

import math
from typing import Any

from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import (
    both_orders,
    is_number,
    is_plain,
    private_plain,
    scaling,
    without_scale,
)
from tentacl.graph.value import Value

_ROUNDING = 2e-7  # Of a float32 constant.


def _is_gate(graph: Graph, gate: Any, x: Any) -> bool:
    addition = private_plain(graph, gate, "add")
    for term, one in both_orders(addition) if addition else []:
        if is_number(one) and one == 1 and (erf := private_plain(graph, term, "erf")):
            argument, scale = without_scale(graph, erf.operands[0])
            return argument is x and math.isclose(scale, math.sqrt(0.5), rel_tol=_ROUNDING)
    return False


def find_gelu(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        if node.op not in ("multiply", "divide"):
            return None
        scaled = scaling(node)
        product = private_plain(graph, scaled[0], "multiply") if scaled else node
        if product is None or product.op != "multiply" or not is_plain(product):
            return None
        outer = scaled[1] if scaled else 1
        for first, second in both_orders(product):
            (x, a), (gate, b) = without_scale(graph, first), without_scale(graph, second)
            if outer * a * b == 0.5 and type(x) is Value and _is_gate(graph, gate, x):
                return graph.add("gelu", (x,), {})[0]
        return None

    graph.rewrite(rule)
