"""Operators on shapes, and those that move stored values whatever their quantisation."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise, zip_longest
from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tentacl._core.dims import Dim, Size, checked, derive, reshaped, same
from tentacl.graph.value import Value
from tentacl.importers.axes import along, broadcast_size
from tentacl.importers.tflite.node import Node, Table
from tentacl.ops import joining, movement

_MIRROR_MODES: dict[int, Literal["reflect", "symmetric"]] = {0: "reflect", 1: "symmetric"}


def _along(x: Value, axis: int, index: Any) -> Value:
    return x[along(axis, index)]


def _pairs(sizes: Sequence[Any]) -> list[Any]:
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def _may_be_open(node: Node, size: Size) -> bool:
    """Whether a size may turn out to be -1."""
    return isinstance(size, Dim) and node.replay.is_from_data(size)


def _reshaped_size(shape: tuple[int, ...], target: tuple[int, ...], axis: int) -> Size:
    return reshaped(shape, target)[axis]


def _reshape(node: Node) -> Any:
    x, target = node.raw(), node.option("new_shape", [])
    if node.has(1) and node.raw(1).ndim == 1:
        target = node.sizes(1)
    elif target == [0]:  # How old converters wrote a scalar.
        target = []
    if any(_may_be_open(node, size) for size in target):
        target = [
            derive(_reshaped_size, x.shape, tuple(target), axis)
            if same(size, -1) or _may_be_open(node, size)
            else size
            for axis, size in enumerate(target)
        ]
    return x.reshape(target)


def _squeeze(node: Node) -> Any:
    x = node.raw()
    axes = node.option("squeeze_dims") or [i for i, size in enumerate(x.shape) if size == 1]
    dropped = normalize_axis_tuple(axes, x.ndim, allow_duplicate=True)
    return x.reshape([size for axis, size in enumerate(x.shape) if axis not in dropped])


def _expand_dims(node: Node) -> Any:
    x = node.raw()
    axis = node.axis(1, x.ndim + 1)
    return x.reshape([*x.shape[:axis], 1, *x.shape[axis:]])


def _count_from(start: int, count: int, length: int) -> int:
    return length - start if count == -1 else count


def _slice(node: Node) -> Any:
    x, begin = node.raw(), node.sizes(1)
    counts = [
        derive(_count_from, start, count, length) if _may_be_open(node, count) else count
        for start, count, length in zip(begin, node.sizes(2), x.shape, strict=True)
    ]
    return movement.slice(x, begin, counts)


def _strided_slice(node: Node) -> Any:
    begin, end, strides = map(node.sizes, (1, 2, 3))
    names = ("begin_mask", "end_mask", "shrink_axis_mask", "ellipsis_mask", "new_axis_mask")
    masks = {name: node.option(name) for name in names}
    # Unlike movement.strided_slice, LiteRT applies the mask to an axis that it shrinks too.
    first = masks["begin_mask"] & masks["shrink_axis_mask"]
    begin = [0 if first >> i & 1 else start for i, start in enumerate(begin)]
    if node.option("offset"):
        end = [start + count for start, count in zip(begin, end, strict=True)]
    return movement.strided_slice(node.raw(), begin, end, strides, **masks)


def _split(node: Node) -> Any:
    x = node.raw(1)
    return movement.split(x, len(node.operator.outputs), node.axis(0, x.ndim))


def _split_v(node: Node) -> Any:
    x, sizes = node.raw(), node.sizes(1)
    axis = node.axis(2, x.ndim)
    rest = x.shape[axis] - (sum(sizes) + 1)  # If one of them is -1.
    sizes = [
        derive(_count_from, 0, size, rest) if same(size, -1) or _may_be_open(node, size) else size
        for size in sizes
    ]
    ends = [0, *accumulate(sizes)]
    ends[-1] = checked(ends[-1], ends[-1] == x.shape[axis], "the sizes do not add up to the axis")
    return [_along(x, axis, slice(*bounds)) for bounds in pairwise(ends)]


def _unpack(node: Node) -> Any:
    x, count = node.raw(), len(node.operator.outputs)
    axis = normalize_axis_index(node.option("axis"), x.ndim)
    x = x.reshape([*x.shape[:axis], count, *x.shape[axis + 1 :]])
    return [_along(x, axis, i) for i in range(count)]


def _concatenation(node: Node) -> Any:
    inputs, axis = range(len(node.inputs)), node.option("axis")
    if not node.is_quantized(*inputs):
        return node.activated(joining.concatenate(map(node.raw, inputs), axis))
    pieces = list(map(node.quantized, inputs))
    if all(piece.has_quantization(*node.out_quant) for piece in pieces):
        return node.activated(joining.concatenate(pieces, axis))
    return node.activated(joining.concatenate(pieces, axis, out_quant=node.out_quant))


def _pad(node: Node) -> Any:
    filler = node.raw(2).reshape(()) if node.has(2) else node.zero()
    return joining.pad(node.raw(), _pairs(node.sizes(1)), constant_values=filler)


def _mirror_pad(node: Node) -> Any:
    return joining.pad(node.raw(), _pairs(node.sizes(1)), _MIRROR_MODES[node.option("mode")])


def _reverse(node: Node) -> Any:
    x = node.raw()
    axes = normalize_axis_tuple(node.known(1, "the axes"), x.ndim)
    return x[tuple(slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim))]


def _space_to_batch(node: Node) -> Any:
    x, blocks = node.raw(), node.known(1, "the block shape")
    count, rest = len(blocks), x.shape[len(blocks) + 1 :]
    widths = [(0, 0), *_pairs(node.sizes(2)), *[(0, 0)] * len(rest)]
    x = joining.pad(x, widths, constant_values=node.zero())
    outer = [size // block for size, block in zip(x.shape[1:], blocks, strict=False)]
    x = x.reshape(
        [x.shape[0], *(n for pair in zip(outer, blocks, strict=True) for n in pair), *rest]
    )
    last = 2 * count + 1
    x = x.transpose([*range(2, last, 2), 0, *range(1, last, 2), *range(last, x.ndim)])
    return x.reshape([math.prod(x.shape[: count + 1]), *outer, *rest])


def _batch_to_space(node: Node) -> Any:
    x, blocks = node.raw(), node.known(1, "the block shape")
    count, batch = len(blocks), x.shape[0] // math.prod(blocks)
    sizes = [size * block for size, block in zip(x.shape[1:], blocks, strict=False)]
    rest = x.shape[count + 1 :]
    x = x.reshape([*blocks, batch, *x.shape[1:]])
    interleaved = [axis for i in range(count) for axis in (count + 1 + i, i)]
    x = x.transpose([count, *interleaved, *range(2 * count + 1, x.ndim)])
    crops = _pairs(node.sizes(2))
    kept = [size - before - after for size, (before, after) in zip(sizes, crops, strict=True)]
    return movement.slice(
        x.reshape([batch, *sizes, *rest]),
        [0, *(before for before, _ in crops), *[0] * len(rest)],
        [-1, *kept, *[-1] * len(rest)],
    )


def _broadcast_args(node: Node) -> Any:
    pairs = zip_longest(node.sizes(0)[::-1], node.sizes(1)[::-1], fillvalue=1)
    sizes = [
        a if same(a, b) or same(b, 1) else b if same(a, 1) else derive(broadcast_size, a, b)
        for a, b in pairs
    ]
    return node.replay.graph.value_for(sizes[::-1], node.output.dtype)


def _range_length(start: float, limit: float, delta: float) -> int:
    if delta == 0 or (limit - start) * delta < 0:
        raise ValueError(f"steps of {delta} do not lead from {start} to {limit}")
    return math.ceil((limit - start) / delta)


def _range(node: Node) -> Any:
    (start,), (limit,), (delta,) = map(node.sizes, range(3))
    count = derive(_range_length, start, limit, delta)
    return node.replay.arange(count, node.output.dtype) * delta + start


OPERATORS: Table = {
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "BROADCAST_ARGS": _broadcast_args,
    "BROADCAST_TO": lambda node: node.raw().broadcast_to(node.sizes(1)),
    "CONCATENATION": _concatenation,
    "DENSIFY": Node.raw,  # Parsing has done that.
    "DEPTH_TO_SPACE": lambda node: movement.depth_to_space(node.raw(), node.option("block_size")),
    "EXPAND_DIMS": _expand_dims,
    "FILL": lambda node: node.raw(1).reshape(()).broadcast_to(node.sizes(0)),
    "MIRROR_PAD": _mirror_pad,
    "PACK": lambda node: joining.stack(map(node.raw, range(len(node.inputs))), node.option("axis")),
    "PAD": _pad,
    "PADV2": _pad,
    "RANGE": _range,
    "RANK": lambda node: node.replay.constant(node.raw().ndim, "int32"),
    "RESHAPE": _reshape,
    "REVERSE_V2": _reverse,
    "SHAPE": lambda node: node.replay.graph.shape_of(node.raw(), node.output.dtype),
    "SLICE": _slice,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "SPACE_TO_DEPTH": lambda node: movement.space_to_depth(node.raw(), node.option("block_size")),
    "SPLIT": _split,
    "SPLIT_V": _split_v,
    "SQUEEZE": _squeeze,
    "STRIDED_SLICE": _strided_slice,
    "TILE": lambda node: movement.tile(node.raw(), node.sizes(1)),
    "TRANSPOSE": lambda node: node.raw().transpose(node.known(1, "the permutation")),
    "UNPACK": _unpack,
    "ZEROS_LIKE": lambda node: node.replay.full(node.raw().shape, node.zero(), node.output.dtype),
}
