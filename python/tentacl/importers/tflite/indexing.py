"""Operators that pick or place elements by index."""

from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from tentacl._core.dims import same
from tentacl.graph.value import Value
from tentacl.importers.axes import coordinates, spread, true_positions
from tentacl.importers.tflite.node import Node, Table
from tentacl.ops.indexing import gather_nd, scatter_nd, take
from tentacl.ops.joining import stack
from tentacl.ops.logic import clip, equal, logical_and, not_equal, where
from tentacl.ops.quantized import dequantize


def _gather(node: Node) -> Any:
    x, indices = node.raw(0), node.raw(1)
    axis, batch = normalize_axis_index(node.option("axis"), x.ndim), node.option("batch_dims")
    batch += indices.ndim if batch < 0 else 0
    if batch == 0:
        return take(x, indices, axis)
    if not 0 < batch <= axis:
        raise ValueError(f"batch_dims is {batch}, but must be from 0 to the axis, {axis}")
    # gather_nd picks along the axis after the batch, so the axes between step aside.
    x = x.transpose([*range(batch), axis, *range(batch, axis), *range(axis + 1, x.ndim)])
    y = gather_nd(x, indices[..., None], batch)
    picked, between = indices.ndim, indices.ndim + axis - batch
    return y.transpose(
        [*range(batch), *range(picked, between), *range(batch, picked), *range(between, y.ndim)]
    )


def _embedding_lookup(node: Node) -> Any:
    """A quantised table stays so, and only the rows that are picked become floats."""
    ids = node.raw(0)
    rows = take(node.raw(1), ids, 0)
    if not node.tensor(1).is_quantized or node.output.dtype.kind != "f":
        return rows
    table = node.quantized(1)
    if table.dtype == "uint8" or table.axis not in (None, 0):
        return take(node.weight(1), ids, 0)
    if not table.is_per_channel:
        return dequantize(table.with_values(rows))

    def for_rows(numbers: Any) -> Any:
        every = node.replay.constant(numbers, "float32").broadcast_to(table.shape[:1])
        return take(every, ids, 0).reshape([*ids.shape, *[1] * (table.ndim - 1)])

    return (rows.astype("float32") - for_rows(table.zero_point)) * for_rows(table.scale)


def _positions(node: Node, count: Any, axis: int, rank: int, dtype: Any) -> Value:
    """0, 1, 2 and so on, along one of several axes."""
    return spread(node.replay.arange(count, dtype), axis, rank)


def _one_hot(node: Node) -> Any:
    indices, (depth,) = node.raw(0), node.sizes(1)
    axis = normalize_axis_index(node.option("axis"), indices.ndim + 1)
    classes = _positions(node, depth, axis, indices.ndim + 1, indices.dtype)
    is_on = equal(indices[(*[slice(None)] * axis, None)], classes)
    return where(is_on, node.raw(2).reshape(()), node.raw(3).reshape(()))


def _scatter_nd(node: Node) -> Any:
    zeros = node.replay.full(node.sizes(2), 0, node.raw(1).dtype)
    return scatter_nd(zeros, node.raw(0), node.raw(1), reduction="add")


def _sparse_to_dense(node: Node) -> Any:
    node.option("validate_indices")  # LiteRT has no such check either.
    shape = node.sizes(1)
    indices = node.raw(0).reshape(-1, len(shape))
    values = node.raw(2).broadcast_to(indices.shape[:1])
    return scatter_nd(node.raw(3).reshape(()).broadcast_to(shape), indices, values)


def _dynamic_update_slice(node: Node) -> Any:
    """The start stays on the device, so that a cache's every position is served by one plan."""
    x, update, starts = map(node.raw, range(3))
    inside = node.replay.constant(True)
    for axis, (length, count) in enumerate(zip(x.shape, update.shape, strict=True)):
        if same(length, count):
            continue
        start = clip(starts[axis], 0, length - count)
        offsets = _positions(node, length, axis, x.ndim, starts.dtype) - start
        inside = logical_and(inside, logical_and(offsets >= 0, offsets < count))
        if not same(count, 1):
            update = take(update, clip(offsets.reshape(-1), 0, count - 1), axis)
    return where(inside, update, x)


def _where(node: Node) -> Any:
    """The coordinates of the elements that are not zero."""
    x = node.raw()
    positions = true_positions(node.replay, not_equal(x, 0).reshape(-1))
    return stack(coordinates(positions, x.shape), 1)


OPERATORS: Table = {
    "DYNAMIC_UPDATE_SLICE": _dynamic_update_slice,
    "EMBEDDING_LOOKUP": _embedding_lookup,
    "GATHER": _gather,
    "GATHER_ND": lambda node: gather_nd(node.raw(0), node.raw(1)),
    "ONE_HOT": _one_hot,
    "SCATTER_ND": _scatter_nd,
    "SPARSE_TO_DENSE": _sparse_to_dense,
    "WHERE": _where,
}
