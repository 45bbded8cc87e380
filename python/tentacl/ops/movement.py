"""Operators that move elements without changing them.

Arrays give new arrays. On a Tensor, what can be a view is a view.
"""

import builtins
import math
import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tentacl._core.dims import Size, as_size, checked, differ, reshaped, same
from tentacl._core.native import Tensor, TensorBase, as_array, call, get_device
from tentacl._core.types import DeviceLike, Layout, Operand, Out, Result, Shape
from tentacl.ops.quantized import QTensor

_MAX_RANK = 12  # The core's kMaxRank.
# Gives a view of an array or a Tensor, and the shape that its elements then fill in C order if that
# is another.
Rearrangement = Callable[[Any], tuple[Any, Sequence[Size] | None]]


def _viewable(name: str, x: Operand) -> Any:
    return x if isinstance(x, TensorBase | QTensor) else as_array(x, name)


def _rearranged(name: str, x: Operand, how: Rearrangement, out: Out, device: DeviceLike) -> Result:
    if isinstance(x, QTensor):
        return x.with_values(_rearranged(name, x.values, how, out, device))
    try:
        view, shape = how(_viewable(name, x))
    except (ValueError, IndexError, TypeError) as error:
        if isinstance(error, np.exceptions.AxisError) or str(error).startswith(f"{name}:"):
            raise
        raise type(error)(f"{name}: {error}") from None
    stays = isinstance(view, Tensor) and (
        device in (None, "auto") or get_device(device) == view.device
    )
    if stays and out is None:
        return view if shape is None else view.reshape(shape)
    return call("reshape", (view,), out, device, {"shape": shape})


def _broadcast(x: Any, shape: Shape) -> Any:
    return np.broadcast_to(x, shape) if isinstance(x, np.ndarray) else x.broadcast_to(shape)


def reshape(x: Operand, shape: Shape, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Give the elements another shape, in which one size may be -1.

    >>> tc.reshape([1, 2, 3, 4], (-1, 2)).shape
    (2, 2)
    """

    def how(x: Any) -> tuple[Any, Sequence[Size]]:
        return x, reshaped(x.shape, shape)

    return _rearranged("reshape", x, how, out, device)


def transpose(
    x: Operand, axes: Sequence[int] | None = None, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Put the axes in another order; by default, reversed.

    >>> tc.transpose([[1, 2]])
    array([[1],
           [2]])
    """
    return _rearranged("transpose", x, lambda x: (x.transpose(axes), None), out, device)


def broadcast_to(x: Operand, shape: Shape, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Repeat the elements to fill a shape. A Tensor gives a read-only view.

    >>> tc.broadcast_to([1, 2], (2, 2))
    array([[1, 2],
           [1, 2]])
    """
    return _rearranged("broadcast_to", x, lambda x: (_broadcast(x, shape), None), out, device)


def slice(
    x: Operand,
    begin: Sequence[int],
    size: Sequence[int],
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Cut out a box. A size of -1 goes to the end of its axis.

    >>> tc.slice([[1, 2, 3], [4, 5, 6]], (1, 1), (1, -1))
    array([[5, 6]])
    """

    def how(x: Any) -> tuple[Any, None]:
        if not len(begin) == len(size) == x.ndim:
            raise ValueError(f"begin {begin} and size {size} must each have {x.ndim} numbers")
        index = []
        for start, count, length in zip(
            map(as_size, begin), map(as_size, size), x.shape, strict=True
        ):
            stop = length if same(count, -1) else start + count
            if (inside := (start >= 0) & (start <= stop) & (stop <= length)) is not True:
                message = f"begin {begin} and size {size} do not lie inside {x.shape}"
                stop = checked(stop, inside, message)
            index.append(builtins.slice(start, stop))
        return x[(*index, ...)], None

    return _rearranged("slice", x, how, out, device)


def strided_slice(
    x: Operand,
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int] | None = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    shrink_axis_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Index as NumPy would with begin:end:stride for each entry. Bit i of a mask is for entry i.

    The masks make an entry `:end`, `begin:`, the integer `begin`, `...`, or None.

    >>> x = [[1, 2, 3], [4, 5, 6]]
    >>> tc.strided_slice(x, (1, 0), (0, 0), (1, 2), end_mask=2, shrink_axis_mask=1)
    array([4, 6])
    """

    def entry(bit: int, start: int, stop: int, step: int) -> Any:
        if ellipsis_mask & bit:
            return ...
        if new_axis_mask & bit:
            return None
        if shrink_axis_mask & bit:
            return as_size(start)
        return builtins.slice(
            None if begin_mask & bit else start, None if end_mask & bit else stop, step
        )

    def how(x: Any) -> tuple[Any, None]:
        steps = [1] * len(begin) if strides is None else strides
        if not len(begin) == len(end) == len(steps):
            raise ValueError(f"begin {begin}, end {end} and strides {steps} must be equally long")
        index = [
            entry(1 << i, *given) for i, given in enumerate(zip(begin, end, steps, strict=True))
        ]
        return x[(*index, *([] if ... in index else [...]))], None

    return _rearranged("strided_slice", x, how, out, device)


def split(
    x: Operand,
    indices_or_sections: int | Sequence[int],
    axis: int = 0,
    *,
    device: DeviceLike = None,
) -> list[Result]:
    """Cut an axis into that many equal parts, or at the given positions.

    >>> tc.split([1, 2, 3, 4], [1])
    [array([1]), array([2, 3, 4])]
    """
    whole = _viewable("split", x)
    axis = normalize_axis_index(axis, whole.ndim, "split")
    length = whole.shape[axis]
    if np.ndim(indices_or_sections) == 0:
        sections = operator.index(indices_or_sections)  # type: ignore[arg-type]
        message = f"split: {length} elements do not make {sections} equal parts"
        length = checked(length, sections > 0 and length % sections == 0, message)
        cuts = [length // sections * i for i in range(1, sections)]
    else:
        cuts = np.asarray(indices_or_sections).tolist()

    def part(start: int, stop: int) -> Rearrangement:
        return lambda x: (x[(*[builtins.slice(None)] * axis, builtins.slice(start, stop))], None)

    return [
        _rearranged("split", whole, part(*ends), None, device)
        for ends in pairwise([0, *cuts, length])
    ]


def tile(x: Operand, reps: Shape, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Repeat the whole array along each axis.

    >>> tc.tile([1, 2], 2)
    array([1, 2, 1, 2])
    """

    def how(x: Any) -> tuple[Any, Sequence[Size]]:
        counts: list[Any] = [as_size(count) for count in np.atleast_1d(reps)]
        shape = [1] * (len(counts) - x.ndim) + list(x.shape)
        counts = [1] * (len(shape) - len(counts)) + counts
        # Each axis gets one before it to repeat along. Those of one element are left out.
        pairs = [
            pair for n, size in zip(counts, shape, strict=True) for pair in ((1, n), (size, size))
        ]
        pairs = [pair for pair in pairs if not same(pair, (1, 1))]
        sizes = [n * size for n, size in zip(counts, shape, strict=True)]
        if len(pairs) > _MAX_RANK:  # One axis at a time, each with those after it as a row.
            for axis in reversed(range(len(shape))):
                rows = (math.prod(shape[:axis]), shape[axis] * math.prod(sizes[axis + 1 :]))
                x = tile(x.reshape(rows), (1, counts[axis]), device=device)
            return x, sizes
        view = _broadcast(x.reshape([own for own, _ in pairs]), [full for _, full in pairs])
        if isinstance(view, Tensor) and out is None:
            view = view.copy()  # A view of it would be read-only.
        return view, sizes

    return _rearranged("tile", x, how, out, device)


def _image_shape(x: Any, block: int, layout: Layout) -> tuple[int, int, int, int]:
    if x.ndim != 4 or layout not in ("NHWC", "NCHW") or operator.index(block) < 1:
        raise ValueError(f"x is {x.shape}, but must be NHWC or NCHW, with a positive block size")
    n, h, w, c = (x.shape[layout.index(axis)] for axis in "NHWC")
    return n, h, w, c


def _regrouped(x: Any, source: str, target: str, sizes: dict[str, int]) -> tuple[Any, list[int]]:
    """Each word is an axis, made of those that its letters name."""
    letters = source.replace(" ", "")
    view = x.reshape([sizes[letter] for letter in letters])
    view = view.transpose([letters.index(letter) for letter in target.replace(" ", "")])
    return view, [math.prod(sizes[letter] for letter in word) for word in target.split()]


def _block_axes(layout: Layout, mode: str) -> tuple[str, str]:
    """The axes of the small, deep image and of the large one; y and x are within a block."""
    if mode not in ("DCR", "CRD"):
        raise ValueError(f'mode is {mode!r}, but must be "DCR" or "CRD"')
    depth = "yxc" if mode == "DCR" else "cyx"
    return (f"n h w {depth}", "n hy wx c") if layout == "NHWC" else (f"n {depth} h w", "n c hy wx")


def _block_sizes(nhwc: Sequence[int], block: int) -> dict[str, int]:
    return dict(zip("nhwcyx", (*nhwc, block, block), strict=True))


def depth_to_space(
    x: Operand,
    block_size: int,
    *,
    mode: Literal["DCR", "CRD"] = "DCR",
    layout: Layout = "NHWC",
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Unfold channels into square blocks of pixels.

    "DCR" has the channel vary fastest in the depth, as LiteRT does; "CRD" is a pixel shuffle.

    >>> tc.depth_to_space([[[[1, 2, 3, 4]]]], 2)[0, :, :, 0]
    array([[1, 2],
           [3, 4]])
    """

    def how(x: Any) -> tuple[Any, list[int]]:
        n, h, w, c = _image_shape(x, block_size, layout)
        if differ(c % block_size**2, 0):
            raise ValueError(f"{c} channels do not fill blocks of {block_size} x {block_size}")
        sizes = _block_sizes((n, h, w, c // block_size**2), block_size)
        return _regrouped(x, *_block_axes(layout, mode), sizes)

    return _rearranged("depth_to_space", x, how, out, device)


def space_to_depth(
    x: Operand,
    block_size: int,
    *,
    mode: Literal["DCR", "CRD"] = "DCR",
    layout: Layout = "NHWC",
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Fold square blocks of pixels into channels: the inverse of depth_to_space.

    >>> tc.space_to_depth([[[[1], [2]], [[3], [4]]]], 2)
    array([[[[1, 2, 3, 4]]]])
    """

    def how(x: Any) -> tuple[Any, list[int]]:
        n, h, w, c = _image_shape(x, block_size, layout)
        if differ(h % block_size, 0) or differ(w % block_size, 0):
            raise ValueError(f"{h} x {w} pixels do not make blocks of {block_size} x {block_size}")
        sizes = _block_sizes((n, h // block_size, w // block_size, c), block_size)
        deep, large = _block_axes(layout, mode)
        return _regrouped(x, large, deep, sizes)

    return _rearranged("space_to_depth", x, how, out, device)
