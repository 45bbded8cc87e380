"""Picking and placing elements, also where the data decides how many."""

import math
from typing import Any

import numpy as np

import tentacl as tc
from tentacl._core.dims import derive, same
from tentacl._core.errors import UnsupportedError
from tentacl._core.native import call as native
from tentacl.graph.value import Value
from tentacl.importers.axes import along, coordinates, spread, true_positions
from tentacl.importers.onnx.table import Call, choose, like, operator, widened

_REDUCTIONS: dict[str, Any] = {
    "none": "none", "add": "add", "mul": "multiply", "max": "max", "min": "min"
}  # fmt: skip


@operator("Gather")
def gather(call: Call, x: Value, indices: Value, *, axis: int = 0) -> Any:
    (axis,) = call.axes([axis], x.ndim)
    if indices.constant is not None and indices.ndim == 0:
        return x[along(axis, indices.constant.item())]
    return tc.take(x, indices, axis)


@operator("GatherElements")
def gather_elements(call: Call, x: Value, indices: Value, *, axis: int = 0) -> Any:
    (axis,) = call.axes([axis], x.ndim)
    part = [slice(None if i == axis else size) for i, size in enumerate(indices.shape)]
    return tc.take_along_axis(x[tuple(part)], indices, axis)


@operator("GatherND")
def gather_nd(_: Call, x: Value, indices: Value, *, batch_dims: int = 0) -> Any:
    return tc.gather_nd(x, indices, batch_dims)


@operator("ScatterND")
def scatter_nd(
    call: Call, x: Value, indices: Value, updates: Value, *, reduction: str = "none"
) -> Any:
    choose("reduction", reduction, *_REDUCTIONS, "mean")
    if same(indices.shape[-1], 0):  # Each update is for the whole tensor.
        zeros = call.replay.full([*indices.shape[:-1], 1], 0, "int32")
        return scatter_nd(call, x[None], zeros, updates, reduction=reduction)[0]
    if reduction != "mean":
        return tc.scatter_nd(x, indices, updates, reduction=_REDUCTIONS[reduction])
    is_integer = x.dtype.kind in "iu"
    if x.dtype.itemsize == 8 and is_integer:
        raise UnsupportedError("the mean of 64-bit integers is not implemented")
    wide = x.astype("int64") if is_integer else widened(x)
    sums = tc.scatter_nd(wide, indices, like(wide, updates), reduction="add")
    counts = tc.scatter_nd(call.replay.full(x.shape, 1, wide.dtype), indices, 1, reduction="add")
    return like(x, sums // counts if is_integer else sums / counts)


@operator("ScatterElements", "Scatter")
def scatter_elements(
    call: Call, x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Any:
    coordinates = [
        spread(call.replay.arange(size, indices.dtype), i, x.ndim).broadcast_to(indices.shape)
        for i, size in enumerate(indices.shape)
    ]
    coordinates[axis] = indices
    return scatter_nd(call, x, tc.stack(coordinates, -1), updates, reduction=reduction)


@operator("TensorScatter")
def tensor_scatter(
    call: Call,
    cache: Value,
    update: Value,
    starts: Any = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Any:
    choose("mode", mode, "linear", "circular")
    (axis,) = call.axes([axis], cache.ndim)
    positions = spread(call.replay.arange(update.shape[axis]), axis, cache.ndim)
    if starts is not None:
        positions = positions + spread(starts, 0, cache.ndim)
    if mode == "circular":
        positions = positions % cache.shape[axis]
    return scatter_elements(call, cache, positions.broadcast_to(update.shape), update, axis=axis)


@operator("OneHot")
def one_hot(call: Call, indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Any:
    (axis,), count = call.axes([axis], indices.ndim + 1), derive(int, call.size(depth))
    given = indices.astype("int64")[along(axis, None)]
    classes = spread(call.replay.arange(count), axis, given.ndim)
    return tc.where((given == classes) | (given + count == classes), values[1], values[0])


@operator("ReverseSequence")
def reverse_sequence(
    call: Call, x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0
) -> Any:
    times = spread(call.replay.arange(x.shape[time_axis]), time_axis, x.ndim)
    mirrored = spread(lengths, batch_axis, x.ndim) - 1 - times
    return tc.take_along_axis(x, tc.where(mirrored >= 0, mirrored, times), time_axis)


@operator("TopK")
def top_k(
    call: Call,
    x: Value,
    count: Any = None,
    *,
    axis: int = -1,
    k: Any = None,
    largest: int = 1,
    sorted: int = 1,
) -> Any:
    return tc.topk(x, call.size(k if count is None else count), axis, largest=bool(largest))


@operator("NonZero")
def non_zero(call: Call, x: Value) -> Any:
    positions = true_positions(call.replay, x.astype("bool").reshape(x.size))
    return tc.stack(coordinates(positions, x.shape or (1,)))


@operator("Compress")
def compress(call: Call, x: Value, condition: Value, *, axis: int | None = None) -> Any:
    return tc.take(x, true_positions(call.replay, condition), axis)


@operator("Unique")
def unique(call: Call, x: Value, *, axis: int | None = None, sorted: int = 1) -> Any:
    if axis is not None and x.ndim != 1:
        raise UnsupportedError("unique slices along an axis are not implemented")
    order = tc.argsort(x, None)
    ranked = tc.take(x, order)
    is_first = tc.concatenate([call.replay.constant([True]), ranked[1:] != ranked[:-1]])[: x.size]
    starts = true_positions(call.replay, is_first)
    total = call.replay.graph.value_for([x.size], "int64")
    counts = tc.concatenate([starts, total])[1:] - starts
    firsts = tc.take(order, starts)
    inverse = tc.take(tc.cumsum(is_first, 0, "int64") - 1, tc.argsort(order))
    if not sorted:
        by_position = tc.argsort(firsts)
        firsts, counts = tc.take(firsts, by_position), tc.take(counts, by_position)
        inverse = tc.take(tc.argsort(by_position), inverse)
    return tc.take(x, firsts), firsts, inverse, counts


def _just_above(threshold: float) -> float:
    return float(np.nextafter(np.float32(threshold), np.float32(np.inf)))


@operator("NonMaxSuppression")
def suppress(
    call: Call,
    boxes: Value,
    scores: Value,
    most: Any = None,
    overlap: Any = None,
    least: Any = None,
    *,
    center_point_box: int = 0,
) -> Any:
    boxes = boxes.reshape(scores.shape[0], scores.shape[2], 4)
    first, second = boxes[..., :2], boxes[..., 2:]
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    corners = tc.concatenate([tc.minimum(first, second), tc.maximum(first, second)], 2)
    limit = 0 if most is None else derive(max, derive(min, call.size(most), boxes.shape[1]), 0)
    parameters = {
        "limit": limit,
        "iou_threshold": 0.0 if overlap is None else call.size(overlap),
        "score_threshold": (
            -math.inf if least is None else derive(_just_above, call.size(least), integral=False)
        ),
    }
    kept = native("suppress", (corners, scores), None, None, parameters)
    positions = true_positions(call.replay, kept.reshape(kept.size) >= 0)
    image, label, _ = coordinates(positions, kept.shape)
    return tc.stack([image, label, tc.take(kept, positions).astype("int64")], 1)
