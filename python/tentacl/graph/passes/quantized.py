"""quantize(operator(dequantize(a), ...)) is that operator on integers, to within a step."""

from typing import Any

import numpy as np

from tentacl._core.errors import UnsupportedError
from tentacl._core.native import call
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import ACTIVATIONS
from tentacl.graph.passes.products import PRODUCTS
from tentacl.graph.passes.requantization import known, requantized
from tentacl.graph.views import VIEWS
from tentacl.ops.quantized import QTensor

_TAKING_ACTIVATIONS = (*(op for op in PRODUCTS if op != "matmul"), "add", "subtract", "multiply")
_INTEGER_OPERATORS = (
    *_TAKING_ACTIVATIONS,
    *"matmul avg_pool2d max_pool2d mean interpolate concatenate softmax".split(),
    *ACTIVATIONS,
)


def _quantized(graph: Graph, value: Any) -> QTensor | None:
    """The QTensor that a value is the dequantisation of."""
    if (turn := graph.producer(value, "transpose")) and (
        inner := _quantized(graph, turn.operands[0])
    ):
        axes = turn.parameters["axes"]
        axis = None if inner.axis is None else axes.index(inner.axis)
        return QTensor(inner.values.transpose(axes), inner.scale, inner.zero_point, axis)
    node = graph.producer(value, "dequantize")
    if node is None:
        return None
    values, scale, zero_point = node.operands
    return QTensor(values, known(scale), known(zero_point), node.parameters.get("axis"))


def _clamp(node: Node) -> Any:
    """The activation that does what a node does, if that is to clamp between constants."""
    if node.op != "clip":
        return node.parameters.get("activation", node.op)
    given = dict(zip(node.parameters["operands"], map(known, node.operands), strict=True))
    bounds = given.get("min", -np.inf), given.get("max", np.inf)
    return (
        "clip",
        "low",
        float(np.ravel(bounds[0]).item()),
        "high",
        float(np.ravel(bounds[1]).item()),
    )


def _on_integers(graph: Graph, node: Node, out_quant: tuple[Any, ...], **changes: Any) -> Any:
    """Return a node's quantised values, or None unless its operands are quantised."""
    operands: list[Any] = [_quantized(graph, x) for x in node.operands]
    if node.op in PRODUCTS and len(operands) == 3 and operands[2] is None:
        operands[2] = node.operands[2]  # A float bias.
    if any(x is None for x in operands):
        return None
    if node.op in VIEWS:
        moved = operands[0].with_values(graph.redo(node, [operands[0].values]))
        return requantized(moved, out_quant)
    parameters = node.parameters | changes | {"out_quant": out_quant}
    return call(node.op, tuple(operands), None, None, parameters).values


def _replacement(graph: Graph, quantize: Node) -> Any:
    x, scale, zero_point = quantize.operands
    out_quant = (known(scale), known(zero_point), quantize.result.dtype)
    if (source := _quantized(graph, x)) is not None:
        return source.values if source.has_quantization(*out_quant) else None
    clamp = graph.private_producer(x, "relu", "relu6", "clip", "activate")
    inner = clamp and graph.private_producer(clamp.operands[0], *_TAKING_ACTIVATIONS)
    # The bounds of a clip may add axes.
    if clamp and inner and "activation" not in inner.parameters and inner.result.ndim == x.ndim:
        return _on_integers(graph, inner, out_quant, activation=_clamp(clamp))
    node = graph.private_producer(x, *_INTEGER_OPERATORS, *VIEWS)
    return node and _on_integers(graph, node, out_quant)


def use_integer_operators(graph: Graph) -> None:
    def rule(node: Node) -> Any:
        if node.op != "quantize":
            return None
        try:
            return _replacement(graph, node)
        except (ValueError, TypeError, UnsupportedError):
            # The integer operator does not take these operands, such as scales on another axis.
            return None

    graph.rewrite(rule)
    graph.prune()
