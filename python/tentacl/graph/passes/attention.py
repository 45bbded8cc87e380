"""Finds attention that is written out: softmax(q @ k * scale + mask) @ v."""

import math
from typing import Any

from tentacl._core.dims import same
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import both_orders, is_number, is_plain, private_node
from tentacl.graph.value import Value


def _scaled_product(graph: Graph, scores: Any) -> tuple[Node, float] | None:
    node = private_node(graph, scores, "multiply", "divide")
    for x, number in both_orders(node) if node else [(scores, 1)]:
        product = private_node(graph, x, "matmul")
        if product and is_number(number) and 0 < number < math.inf:
            return product, 1 / number if node and node.op == "divide" else number
    return None


def _fits(mask: Any, scores: Value) -> bool:
    """Whether adding the mask keeps the scores' shape, as far as can be told."""
    if type(mask) is not Value or mask.ndim > scores.ndim:
        return False
    pairs = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
    return all(same(own, 1) or not same(size, 1) for own, size in pairs)


def find_attention(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        softmax = node.op == "matmul" and private_node(graph, node.operands[0], "softmax")
        if not softmax or not is_plain(node):
            return None
        if softmax.parameters["axis"] not in (-1, softmax.result.ndim - 1):
            return None
        masking = private_node(graph, softmax.operands[0], "add")
        for scores, *mask in both_orders(masking) if masking else [softmax.operands]:
            found = _scaled_product(graph, scores)
            if found is None or not all(_fits(each, scores) for each in mask):
                continue
            (query, key), value = found[0].operands, node.operands[1]
            if min(query.ndim, key.ndim, value.ndim) >= 2:
                operands = (query, key.swapaxes(-1, -2), value, *mask)
                parameters = {"scale": float(found[1]), "safe": False}
                return graph.add("scaled_dot_product_attention", operands, parameters)[0]
        return None

    graph.rewrite(rule)
