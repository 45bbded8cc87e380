"""Reductions, running sums and sorting."""

from numpy.typing import DTypeLike

from tentacl._core.native import call
from tentacl._core.types import (
    Axes,
    DeviceLike,
    Operand,
    Out,
    OutQuant,
    Result,
)


def sum(
    x: Operand,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Add up along the axes; by default, all. Integers give 64 bits.

    >>> tc.sum([[1, 5], [4, 2]], axis=0)
    array([5, 7])
    """
    return call("sum", (x,), out, device, {"axis": axis, "dtype": dtype, "keepdims": keepdims})


def prod(
    x: Operand,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Multiply along the axes; by default, all. Integers give 64 bits.

    >>> tc.prod([[1, 5], [4, 2]], axis=0)
    array([ 4, 10])
    """
    return call("prod", (x,), out, device, {"axis": axis, "dtype": dtype, "keepdims": keepdims})


def mean(
    x: Operand,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Average along the axes; by default, all. Integers give float32.

    >>> tc.mean([[1, 5], [4, 2]], axis=0)
    array([2.5, 3.5], dtype=float32)
    """
    parameters = {"axis": axis, "dtype": dtype, "keepdims": keepdims, "out_quant": out_quant}
    return call("mean", (x,), out, device, parameters)


def max(
    x: Operand,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the greatest value along the axes, or NaN if there is one.

    >>> tc.max([[1, 5], [4, 2]], axis=1)
    array([5, 4])
    """
    return call("max", (x,), out, device, {"axis": axis, "keepdims": keepdims})


def min(
    x: Operand,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the least value along the axes, or NaN if there is one.

    >>> tc.min([[1, 5], [4, 2]], axis=1)
    array([1, 2])
    """
    return call("min", (x,), out, device, {"axis": axis, "keepdims": keepdims})


def argmax(
    x: Operand,
    axis: int | None = None,
    *,
    keepdims: bool = False,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the first position of the greatest value, or of a NaN.

    >>> tc.argmax([[1, 5], [4, 2]], axis=1)
    array([1, 0])
    """
    return call("argmax", (x,), out, device, {"axis": axis, "keepdims": keepdims})


def argmin(
    x: Operand,
    axis: int | None = None,
    *,
    keepdims: bool = False,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the first position of the least value, or of a NaN.

    >>> tc.argmin([[1, 5], [4, 2]], axis=1)
    array([0, 1])
    """
    return call("argmin", (x,), out, device, {"axis": axis, "keepdims": keepdims})


def cumsum(
    x: Operand,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the running sums along an axis; by default, of the flattened array.

    >>> tc.cumsum([1, 2, 3])
    array([1, 3, 6])
    """
    return call("cumsum", (x,), out, device, {"axis": axis, "dtype": dtype})


def sort(
    x: Operand, axis: int | None = -1, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Sort along an axis, with NaN last.

    >>> tc.sort([3, 1, 2])
    array([1, 2, 3])
    """
    return call("sort", (x,), out, device, {"axis": axis})


def argsort(
    x: Operand, axis: int | None = -1, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return the positions that would sort an axis. Equal values keep their order.

    >>> tc.argsort([3, 1, 2])
    array([1, 2, 0])
    """
    return call("argsort", (x,), out, device, {"axis": axis})


def topk(
    x: Operand, k: int, axis: int = -1, *, largest: bool = True, device: DeviceLike = None
) -> tuple[Result, Result]:
    """Return the k greatest (or least) values in order, and their positions.

    NaN counts as the greatest, and of equal values the earlier comes first.

    >>> tc.topk([3, 1, 4, 1], 2)
    (array([4, 3]), array([2, 0]))
    """
    values, positions = call("topk", (x,), None, device, {"k": k, "axis": axis, "largest": largest})
    return values, positions
