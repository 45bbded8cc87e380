"""Finds attention that is written out: softmax(q @ k * scale + mask) @ v."""

from typing import Any

from tentacl._core.dims import same
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import both_orders, is_plain, private_plain, without_scale
from tentacl.graph.value import Value


def _without_mild_scale(graph: Graph, factor: Any) -> tuple[Any, float]:
    """PyTorch exports the root of the scale on each factor. A tiny one may prevent overflow."""
    unscaled, scale = without_scale(graph, factor)
    return (unscaled, scale) if 1 / 16 <= scale <= 1 else (factor, 1)


def _fits(mask: Any, scores: Value) -> bool:
    """Whether adding the mask keeps the scores' shape, as far as can be told."""
    if type(mask) is not Value or mask.ndim > scores.ndim:
        return False
    pairs = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
    return all(same(own, 1) or not same(size, 1) for own, size in pairs)


def find_attention(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        softmax = node.op == "matmul" and private_plain(graph, node.operands[0], "softmax")
        if not softmax or not is_plain(node):
            return None
        if softmax.parameters["axis"] not in (-1, softmax.result.ndim - 1):
            return None
        masking = private_plain(graph, softmax.operands[0], "add")
        for scores, *mask in both_orders(masking) if masking else [softmax.operands]:
            unscaled, scale = without_scale(graph, scores)
            product = private_plain(graph, unscaled, "matmul")
            if product is None or not all(_fits(each, scores) for each in mask):
                continue
            (query, a), (key, b) = (_without_mild_scale(graph, x) for x in product.operands)
            if min(query.ndim, key.ndim, (value := node.operands[1]).ndim) >= 2:
                operands = (query, key.swapaxes(-1, -2), value, *mask)
                parameters = {"scale": float(scale * a * b), "safe": False}
                return graph.add("scaled_dot_product_attention", operands, parameters)[0]
        return None

    graph.rewrite(rule)
