"""Constants, shapes, and the operators that only rearrange."""

import builtins
import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

import tentacl as tc
from tentacl._core.dims import Dim, Size, derive, reshaped, same
from tentacl.graph import limits
from tentacl.graph.value import Value
from tentacl.importers.axes import along, broadcast_size
from tentacl.importers.folding import is_chosen
from tentacl.importers.onnx.ir import dtype_of
from tentacl.importers.onnx.table import Call, choose, like, operator, padded, widened

_OPEN_END = 2**31 - 1  # Exporters write this, or more, for "to the end".


@operator("Constant")
def constant(
    call: Call,
    *,
    value: Any = None,
    sparse_value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Value:
    forms = [(value, None), (sparse_value, None), (value_float, "f4"), (value_floats, "f4")]
    forms += [(value_int, "i8"), (value_ints, "i8")]
    (given,) = [form for form in forms if form[0] is not None]
    return call.replay.constant(*given)


@operator("ConstantOfShape")
def constant_of_shape(call: Call, shape: Value, *, value: Any = None) -> Value:
    fill = np.zeros((), "float32") if value is None else value.reshape(())
    return call.replay.constant(fill).broadcast_to(call.sizes(shape))


@operator("Shape")
def shape(call: Call, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return call.replay.graph.shape_of(x, "int64")[start:end]


@operator("Size")
def size(call: Call, x: Value) -> Value:
    return call.replay.graph.value_for(x.size, "int64")


def _count(start: float, limit: float, delta: float) -> int:
    is_whole = isinstance(delta, int)
    return max(
        int(-((start - limit) // delta)) if is_whole else math.ceil((limit - start) / delta), 0
    )


@operator("Range")
def arange(call: Call, start: Value, limit: Value, delta: Value, *, stash_type: int = 1) -> Value:
    first, last, step = map(call.size, (start, limit, delta))
    is_plain = same(first, 0) and same(step, 1) and call.replay.graph.is_size(last)
    count = last if is_plain else derive(_count, first, last, step)
    first_value, step_value = widened(start.reshape(())), widened(delta.reshape(()))
    return like(start, call.replay.arange(count, first_value.dtype) * step_value + first_value)


@operator("EyeLike")
def eye_like(call: Call, x: Value, *, dtype: int | None = None, k: int = 0) -> Value:
    rows, columns = map(call.replay.arange, x.shape)
    return (rows[:, None] + k == columns).astype(x.dtype if dtype is None else dtype_of(dtype))


def _reshaped_size(
    shape: tuple[Size, ...], target: tuple[Size, ...], zeros: int, axis: int
) -> Size:
    return _reshaped(shape, target, zeros)[axis]


def _reshaped(shape: tuple[Size, ...], target: tuple[Size, ...], zeros: int) -> tuple[Size, ...]:
    kept = [shape[i] if same(size, 0) and not zeros else size for i, size in enumerate(target)]
    return reshaped(shape, kept)


@operator("Reshape")
def reshape(call: Call, x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    target = tuple(call.sizes(shape))
    if any(call.replay.is_from_data(size) or is_chosen(size) for size in target):
        # Any of them may turn out to be 0 or -1.
        axes = range(len(target))
        return x.reshape([derive(_reshaped_size, x.shape, target, allowzero, i) for i in axes])
    return x.reshape(_reshaped(x.shape, target, allowzero))


@operator("Flatten")
def flatten(_: Call, x: Value, *, axis: int = 1) -> Value:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@operator("Squeeze")
def squeeze(call: Call, x: Value, given: Any = None, *, axes: Any = None) -> Value:
    axes = axes if given is None else given
    if axes is None:
        return x.reshape([size for size in x.shape if size != 1])
    gone = call.axes(axes, x.ndim)
    return x.reshape([size for axis, size in enumerate(x.shape) if axis not in gone])


@operator("Unsqueeze")
def unsqueeze(call: Call, x: Value, given: Any = None, *, axes: Any = None) -> Value:
    rank = x.ndim + (len(axes) if given is None else int(given.size))
    new, sizes = call.axes(axes if given is None else given, rank), iter(x.shape)
    if len(set(new)) != rank - x.ndim:
        raise ValueError(f"the axes {new} repeat")
    return x.reshape([1 if axis in new else next(sizes) for axis in range(rank)])


@operator("Transpose")
def transpose(_: Call, x: Value, *, perm: Any = None) -> Value:
    return x.transpose(perm)


@operator("Expand")
def expand(call: Call, x: Value, shape: Value) -> Value:
    def larger(own: Size, wanted: Size) -> Any:
        if same(own, 1) or same(own, wanted):
            return wanted
        if same(wanted, 1) or (isinstance(own, int) and isinstance(wanted, Dim)):
            return own
        return derive(broadcast_size, own, wanted)

    target = call.sizes(shape)
    own = [1] * (len(target) - x.ndim) + list(x.shape)
    return x.broadcast_to(list(map(larger, own, [1] * (x.ndim - len(target)) + target)))


@operator("Tile")
def tile(call: Call, x: Value, repeats: Value) -> Any:
    return tc.tile(x, call.sizes(repeats))


@operator("Concat")
def concatenate(_: Call, *pieces: Value, axis: int) -> Any:
    return tc.concatenate(pieces, axis)


def split_into(x: Value, axis: int, sizes: list[Any]) -> tuple[Value, ...]:
    # This checks the sum, and keeps the pieces' sizes fixed where the whole's is dynamic.
    whole = x.reshape([*x.shape[:axis], sum(sizes), *x.shape[axis + 1 :]])
    ends = pairwise([0, *accumulate(sizes)])
    return tuple(whole[along(axis, builtins.slice(*each))] for each in ends)


@operator("Split")
def split(
    call: Call,
    x: Value,
    given: Any = None,
    *,
    axis: int = 0,
    split: Any = None,
    num_outputs: int = 0,
) -> Any:
    (axis,), sizes = call.axes([axis], x.ndim), split if given is None else given
    if sizes is not None:
        return split_into(x, axis, call.sizes(sizes))
    count = num_outputs or len(call.outputs)
    limits.LIST.check(count)
    part = (x.shape[axis] + (count - 1)) // count
    return tuple(x[along(axis, builtins.slice(part * i, part * (i + 1)))] for i in range(count))


@operator("Slice")
def slice(
    call: Call, x: Value, *given: Any, starts: Any = None, ends: Any = None, axes: Any = None
) -> Value:
    starts, ends, axes, steps = padded(given, 4) if given else (starts, ends, axes, None)
    starts, ends = call.sizes(starts), call.sizes(ends)
    axes = call.axes(range(len(starts)) if axes is None else axes, x.ndim)
    steps = [1] * len(starts) if steps is None else call.sizes(steps)
    index = [builtins.slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        is_open = isinstance(end, int) and end >= _OPEN_END and same(step, 1)
        is_forwards = isinstance(step, int) and step > 0
        if not is_forwards and not (isinstance(start, int) and start >= -1):
            start = derive(max, start, -x.shape[axis])  # Python would take nothing from before it.
        index[axis] = builtins.slice(start, None if is_open else end, step)
    return x[tuple(index)]


def _crop_end(pad: int) -> int | None:
    return pad if pad < 0 else None


@operator("Pad")
def pad(
    call: Call, x: Value, *given: Any, mode: Any = "constant", pads: Any = None, value: Any = 0
) -> Any:
    choose("mode", mode, "constant", "reflect", "edge", "wrap")
    pads, value, axes = padded(given, 3) if given else (pads, value, None)
    flat, axes = call.sizes(pads), call.axes(range(x.ndim) if axes is None else axes, x.ndim)
    if len(flat) != 2 * len(axes):
        raise ValueError(f"there are {len(flat)} pads for {len(axes)} axes")
    widths, index = [(0, 0)] * x.ndim, [builtins.slice(None)] * x.ndim
    for axis, before, after in zip(axes, flat, flat[len(axes) :], strict=False):
        widths[axis] = derive(max, before, 0), derive(max, after, 0)
        # A negative pad crops.
        index[axis] = builtins.slice(derive(max, -before, 0), derive(_crop_end, after))
    if isinstance(value, Value):
        value = None if same(value.size, 0) else value.reshape(())
    if mode == "constant":
        return tc.pad(x, widths, constant_values=value)[tuple(index)]
    return tc.pad(x[tuple(index)], widths, mode)


@operator("DepthToSpace")
def depth_to_space(_: Call, x: Value, *, blocksize: int, mode: Any = "DCR") -> Any:
    return tc.depth_to_space(x, blocksize, mode=mode, layout="NCHW")


@operator("SpaceToDepth")
def space_to_depth(_: Call, x: Value, *, blocksize: int, mode: Any = "DCR") -> Any:
    return tc.space_to_depth(x, blocksize, mode=mode, layout="NCHW")


@operator("Trilu")
def triangle(call: Call, x: Value, k: Any = None, *, upper: int = 1) -> Any:
    rows, columns = map(call.replay.arange, x.shape[-2:])
    diagonal = rows[:, None] + (0 if k is None else k.reshape(()))
    return tc.where(columns >= diagonal if upper else columns <= diagonal, x, False)
