"""Operators along whole axes: reductions, running sums, the best k and the Fourier transform."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tentacl._core.native import call
from tentacl.importers.tflite.elementwise import imaginary_part, real_part
from tentacl.importers.tflite.node import Node, Table
from tentacl.ops import reduction
from tentacl.ops.joining import concatenate, pad
from tentacl.ops.linalg import rfft


def _over(node: Node) -> dict[str, Any]:
    """An axis may be given twice, and a scalar ignores its axes."""
    rank = node.raw().ndim
    axes = {normalize_axis_index(axis, rank) for axis in node.known(1, "the axes") if rank}
    return {"axis": sorted(axes), "keepdims": bool(node.option("keep_dims"))}


def _accumulate(function: Callable[..., Any], node: Node) -> Any:
    x = node.real()
    return function(x, dtype=x.dtype, **_over(node))


def _extreme(function: Callable[..., Any], node: Node) -> Any:
    y = function(node.raw(), **_over(node))
    return node.quantized().with_values(y) if node.tensor(0).is_quantized else y


def _mean(node: Node) -> Any:
    over = _over(node)
    if node.is_quantized(0):
        return reduction.mean(node.quantized(), out_quant=node.out_quant, **over)
    x = node.real()
    if x.dtype.kind not in "iu":
        return reduction.mean(x, **over)
    count = math.prod(x.shape[axis] for axis in over["axis"])
    return call("truncated_divide", (reduction.sum(x, **over), count), None, None, {})


def _position(function: Callable[..., Any], node: Node) -> Any:
    return function(node.raw(), node.axis(1, node.raw().ndim))


def _cumsum(node: Node) -> Any:
    x = node.raw()
    axis, step = node.axis(1, x.ndim), -1 if node.option("reverse") else 1
    before = [slice(None)] * axis
    x = x[(*before, slice(None, None, step))]
    if node.option("exclusive"):
        widths = [(int(i == axis), 0) for i in range(x.ndim)]
        x = pad(x, widths)[(*before, slice(x.shape[axis]))]
    return reduction.cumsum(x, axis, x.dtype)[(*before, slice(None, None, step))]


def _topk(node: Node) -> Any:
    (k,) = node.sizes(1)
    return reduction.topk(node.raw(), k)


def _rfft2d(node: Node) -> Any:
    height, width = node.known(1, "the transform's size")
    rows = rfft(node.raw()[..., :height, :], width)
    if height == 1:
        return rows
    # The columns are a + ib, with a and b real. Their transforms A and B mirror as conjugates, so
    # row k is A[k] + iB[k], and row height - k is the conjugate of A[k] - iB[k].
    a, b = (rfft(part(rows), height, axis=-2) for part in (real_part, imaginary_part))
    ib = b * np.array(1j, b.dtype)
    mirrored = (a - ib)[..., (height - 1) // 2 : 0 : -1, :]
    conjugate = (real_part(mirrored) * 2).astype(a.dtype) - mirrored
    return concatenate([a + ib, conjugate], -2)


OPERATORS: Table = {
    "ARG_MAX": partial(_position, reduction.argmax),
    "ARG_MIN": partial(_position, reduction.argmin),
    "CUMSUM": _cumsum,
    "MEAN": _mean,
    "REDUCE_ALL": lambda node: reduction.sum(~node.raw(), dtype="int32", **_over(node)) == 0,
    "REDUCE_ANY": lambda node: reduction.sum(node.raw(), dtype="int32", **_over(node)) != 0,
    "REDUCE_MAX": partial(_extreme, reduction.max),
    "REDUCE_MIN": partial(_extreme, reduction.min),
    "REDUCE_PROD": partial(_accumulate, reduction.prod),
    "RFFT2D": _rfft2d,
    "SUM": partial(_accumulate, reduction.sum),
    "TOPK_V2": _topk,
}
