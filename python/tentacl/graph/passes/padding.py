"""Folds a border of zeros into the padding of the convolution that reads it."""

from typing import Any

import numpy as np

from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.products import FORWARD_CONVOLUTIONS, is_channels_first
from tentacl.graph.value import Value


def _number(operand: Any) -> Any:
    """The value of a scalar, or of a constant with one element; otherwise NaN."""
    data: Any = operand.constant if type(operand) is Value else operand
    is_number = isinstance(data, int | float | np.generic | np.ndarray) and np.size(data) == 1
    return np.ravel(data)[0] if is_number else np.nan


def _zero_of(convolution: Node) -> Any:
    """What it reads outside its image: if quantised, the first of the zero points at the end."""
    if "quantized" not in convolution.parameters:
        return 0
    return _number(convolution.operands[-5 if "dtype" in convolution.parameters else -3])


def fold_padding(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        pad = node.op in FORWARD_CONVOLUTIONS and graph.producer(node.operands[0], "pad")
        if not pad or pad.parameters["mode"] != "constant":
            return None
        own = node.parameters.get("padding", 0)
        filler = _number(pad.operands[1]) if len(pad.operands) > 1 else 0
        flat = pad.parameters["pad_width"]
        if own == "same" or filler != _zero_of(node) or not all(type(n) is int for n in flat):
            return None
        batch, *widths = zip(flat[::2], flat[1::2], strict=True)
        if batch != (0, 0) or widths.pop(0 if is_channels_first(node) else -1) != (0, 0):
            return None
        own = own if isinstance(own, tuple) else (0 if own == "valid" else own,) * len(widths)
        pairs = [sides if isinstance(sides, tuple) else (sides, sides) for sides in own]
        padding = tuple((a + c, b + d) for (a, b), (c, d) in zip(widths, pairs, strict=True))
        return graph.redo(node, (pad.operands[0], *node.operands[1:]), padding=padding)

    graph.rewrite(rule)
