"""Folds what scales or shifts each channel of a product into its weight and bias.

(x @ w + b) * scale + shift = x @ (w * scale) + (b * scale + shift)
"""

from typing import Any

import numpy as np

from tentacl._core.dims import Dim
from tentacl._core.native import call
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.batch_norm import batch_norm_terms
from tentacl.graph.passes.products import (
    PRODUCTS,
    channel_axis,
    ends_in_sums,
    is_channels_first,
    linear_weight,
)
from tentacl.graph.value import Value
from tentacl.ops.arithmetic import PLAIN_DEFAULTS

_ARITHMETIC = ("add", "subtract", "multiply", "divide")


def _per_channel(operand: Any, product: Node) -> Any:
    """A constant operand as a number or a vector, if it varies along no axis but the channels."""
    if type(operand) is not Value:
        return None if type(operand) is Dim else np.float64(operand)
    rank, axis = product.result.ndim, channel_axis(product)
    if operand.constant is None or operand.ndim > rank:
        return None
    shape = (1,) * (rank - operand.ndim) + operand.constant.shape
    fits = operand.constant.size == shape[axis] and shape[axis] in (1, product.result.shape[axis])
    return operand.constant.astype(np.float64).ravel() if fits else None


def _scale_and_shift(node: Node, position: int, product: Node) -> tuple[Any, Any] | None:
    """Those that a node applies to its operand at this position."""
    if node.op == "batch_norm":
        terms = batch_norm_terms(node) if channel_axis(node) == channel_axis(product) else None
        return (terms[1], terms[2] - terms[0] * terms[1]) if terms else None
    if any(PLAIN_DEFAULTS.get(k) != v for k, v in node.parameters.items() if k != "activation"):
        return None
    if (other := _per_channel(node.operands[1 - position], product)) is None:
        return None
    if node.op == "divide":
        return None if position else (1 / other, 0)
    if node.op == "subtract":
        return (-1, other) if position else (1, -other)
    return (1, other) if node.op == "add" else (other, 0)


def _scaled_weight(product: Node, weight: Any, scale: Any) -> Any:
    shape = weight.shape
    if product.op == "conv_transpose2d" and is_channels_first(product):
        groups = product.parameters.get("groups", 1)
        weight, scale = weight.reshape(groups, -1, *shape[1:]), scale.reshape(groups, 1, -1, 1, 1)
    elif product.op != "matmul" and (
        product.op != "depthwise_conv2d" or is_channels_first(product)
    ):
        scale = scale.reshape(-1, *[1] * (weight.ndim - 1))
    return call("multiply", (weight, scale), None, "cpu").reshape(shape)


def _fold(graph: Graph, product: Node, scale: Any, shift: Any) -> Value | None:
    x, weight, *bias = product.operands
    dtype, channels = product.result.dtype, int(product.result.shape[channel_axis(product)])
    if bias and bias[0].constant is None:
        return None
    shift = np.broadcast_to(
        (bias[0].constant.astype(float) if bias else 0) * scale + shift, channels
    )
    scale, shift = np.broadcast_to(scale, channels).astype(dtype), shift.astype(dtype)
    # Else results would be NaN that are not, or weights would leave the range of their dtype.
    magnitude = np.abs(scale[scale != 0])
    if not (np.isfinite(shift).all() and ((magnitude > 1e-12) & (magnitude < 1e12)).all()):
        return None
    if (scale != 1).any():
        if weight.constant is None or dtype.itemsize < 4:
            return None
        weight = graph.constant(_scaled_weight(product, weight.constant, scale))
    if product.op != "matmul":
        return graph.redo(product, (x, weight, graph.constant(shift)))
    return graph.add("linear", (x, linear_weight(graph, weight), graph.constant(shift)), {})[0]


def _takes_bias(product: Node) -> bool:
    return (
        ends_in_sums(product)
        and (product.op != "matmul" or product.operands[1].ndim == 2)
        and isinstance(product.result.shape[channel_axis(product)], int)
        and product.operands[1].is_static
        and product.operands[1].size != 0
    )


def fold_scales_and_shifts(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        if node.op != "batch_norm" and node.op not in _ARITHMETIC:
            return None
        for position in (0,) if node.op == "batch_norm" else (0, 1):
            product = graph.private_producer(node.operands[position], *PRODUCTS)
            if not product or not _takes_bias(product) or product.result.dtype != node.result.dtype:
                continue
            with np.errstate(all="ignore"):
                terms = _scale_and_shift(node, position, product)
                result = terms and _fold(graph, product, *terms)
            if result is not None and (activation := node.parameters.get("activation")):
                return graph.add("activate", (result,), {"activation": activation})[0]
            if result is not None:
                return result
        return None

    graph.rewrite(rule)
