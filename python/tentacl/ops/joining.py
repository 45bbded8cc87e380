"""Joining arrays, and padding them."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from tentacl._core.dims import differ
from tentacl._core.native import TensorBase, as_array, call
from tentacl._core.types import DeviceLike, Layout, Operand, Out, OutQuant, Result
from tentacl.ops.quantized import QTensor, quantize


def concatenate(
    arrays: Iterable[Operand],
    axis: int | None = 0,
    *,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Join arrays along an existing axis; with axis=None, after flattening them.

    >>> tc.concatenate([[1, 2], [3]])
    array([1, 2, 3])
    """
    return call("concatenate", tuple(arrays), out, device, {"axis": axis, "out_quant": out_quant})


def depth_concatenate(
    tensors: Iterable[Operand],
    *,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Join images on their channels. A smaller one is centred in a border of zeros.

    >>> tc.depth_concatenate([[[[[1, 2, 3]]]], [[[[4]]]]], layout="NCHW")[0, :, 0]
    array([[1, 2, 3],
           [0, 4, 0]])
    """
    parameters = {"layout": layout, "out_quant": out_quant}
    return call("depth_concatenate", tuple(tensors), out, device, parameters)


def _with_axis(x: Operand, axis: int) -> Any:
    if isinstance(x, QTensor):
        return x.with_values(_with_axis(x.values, axis))
    array: Any = x if isinstance(x, TensorBase) else as_array(x, "stack")
    axis = normalize_axis_index(axis, array.ndim + 1, "stack")
    return array[(*[slice(None)] * axis, None, ...)]


def stack(
    arrays: Iterable[Operand], axis: int = 0, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Join arrays of one shape along a new axis.

    >>> tc.stack([[1, 2], [3, 4]], axis=1)
    array([[1, 3],
           [2, 4]])
    """
    pieces = [_with_axis(x, axis) for x in arrays]
    shapes = list({piece.shape for piece in pieces})
    if not shapes or any(
        len(x) != len(shapes[0]) or any(map(differ, x, shapes[0])) for x in shapes
    ):
        raise ValueError("stack: there must be at least one array, and all of the same shape")
    return concatenate(pieces, axis, out=out, device=device)


def pad(
    x: Operand,
    pad_width: ArrayLike,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: Operand | None = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Add a border, as NumPy does: `pad_width` is a number, (before, after), or one pair per axis.

    `constant_values` is given likewise, and is zero by default. For a QTensor it is quantised.

    >>> tc.pad([1, 2, 3], 2, "reflect")
    array([3, 2, 1, 2, 3, 2, 1])
    """
    if isinstance(x, QTensor):
        zero = x.zero_point if mode == "constant" else None
        if constant_values is not None:
            zero = quantize(constant_values, x.scale, x.zero_point, x.dtype).values
        return x.with_values(
            pad(x.values, pad_width, mode, constant_values=zero, out=out, device=device)
        )
    array: Any = x if isinstance(x, TensorBase) else as_array(x, "pad")
    try:
        widths = np.broadcast_to(pad_width, (array.ndim, 2)).ravel().tolist()
    except ValueError:
        raise ValueError(f"pad: pad_width {pad_width!r} does not fit {array.ndim} axes") from None
    if constant_values is not None and mode != "constant":
        raise ValueError(f"pad: mode {mode!r} takes no constant_values")
    operands = (array,) if constant_values is None else (array, constant_values)
    return call("pad", operands, out, device, {"pad_width": widths, "mode": mode})
