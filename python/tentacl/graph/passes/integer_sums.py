"""float(integer sums) * (x's scale * the weight's) + bias is one quantised product.

That is how dynamically quantised models write their layers.
"""

from typing import Any

import numpy as np

from tentacl._core.dims import same
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import both_orders, is_plain
from tentacl.graph.passes.products import linear_weight
from tentacl.graph.value import Value


def _is_per_column(value: Any, product: Node) -> bool:
    return type(value) is Value and same(value.shape, product.result.shape[-1:])


def _scaled(graph: Graph, node: Node) -> Value | None:
    for sums, factor in both_orders(node):
        cast = graph.private_producer(sums, "astype")
        product = cast and graph.private_producer(cast.operands[0], "matmul")
        scales = graph.producer(factor, "multiply")
        if not product or not product.parameters.get("sums") or not scales or not is_plain(scales):
            continue
        x, weight, _, x_zero, _, weight_zero = product.operands
        for own, other in both_orders(scales):
            is_single = [type(each) is Value and each.ndim == 0 for each in (own, other)]
            if (
                weight.ndim == 2
                and is_single[0]
                and (is_single[1] or _is_per_column(other, product))
            ):
                operands = (x, linear_weight(graph, weight), own, x_zero, other, weight_zero)
                parameters = {k: v for k, v in product.parameters.items() if k != "sums"}
                return graph.add("linear", operands, parameters)[0]
    return None


def _biased(graph: Graph, node: Node) -> Value | None:
    for y, bias in both_orders(node):
        product = graph.private_producer(y, "linear")
        if not product or not product.parameters.keys() <= {"quantized", "symmetric"}:
            continue
        if len(product.operands) == 6 and _is_per_column(bias, product):
            return graph.redo(product, (*product.operands[:2], bias, *product.operands[2:]))
    return None


def scale_integer_sums(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        if node.op not in ("add", "multiply") or node.result.dtype != np.float32:
            return None
        return (_biased if node.op == "add" else _scaled)(graph, node) if is_plain(node) else None

    graph.rewrite(rule)
