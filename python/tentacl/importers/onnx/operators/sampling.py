"""Sampling images at given positions."""

import itertools
import math
from typing import Any

import tentacl as tc
from tentacl._core.dims import derive
from tentacl.graph import limits
from tentacl.graph.value import Value
from tentacl.importers.axes import along, spread
from tentacl.importers.onnx.operators.resize import cubic_weight
from tentacl.importers.onnx.table import Call, choose, like, operator, widened

_MAX_BANDS = 16


def _reflected(position: Any, low: float, high: Any) -> Any:
    span = high - low
    return tc.where(span > 0, high - abs((position - low) % (2 * span) - span), 0)


@operator("GridSample")
def grid_sample(
    call: Call,
    x: Value,
    grid: Value,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Value:
    mode = mode.removeprefix("bi")
    choose("mode", mode, "nearest", "linear", "cubic")
    choose("padding_mode", padding_mode, "zeros", "border", "reflection")
    limits.LIST.check({"nearest": 1, "linear": 2, "cubic": 4}[mode] ** (x.ndim - 2))
    margin = 0 if align_corners else 0.5

    def taps(axis: int) -> list[tuple[Any, Any]]:
        """Each is an offset in the flattened image, and a weight."""
        size = x.shape[2 + axis]
        span = size - 1 + 2 * margin
        position = (widened(grid)[..., -1 - axis] + 1) * (span / 2) - margin

        def padded(position: Any) -> Any:
            if padding_mode == "reflection":
                position = _reflected(position, -margin, position * 0 + (size - 1 + margin))
            return position if padding_mode == "zeros" else tc.clip(position, 0, size - 1)

        position = position if mode == "cubic" else padded(position)
        below = tc.round(position) if mode == "nearest" else tc.floor(position)
        result = []
        for step in {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}[mode]:
            distance, index = abs(below + step - position), padded(below + step)
            weight = cubic_weight(distance, -0.75, tc.where) if mode == "cubic" else 1 - distance
            weight = tc.where((index >= 0) & (index < size), 1 if mode == "nearest" else weight, 0)
            offset = tc.clip(index.astype("int32"), 0, size - 1) * math.prod(x.shape[3 + axis :])
            result.append((offset, weight))
        return result

    batch, channels, points = *x.shape[:2], math.prod(grid.shape[1:-1])
    pixels, total = x.reshape(batch, channels, math.prod(x.shape[2:])), 0
    for corner in itertools.product(*map(taps, range(x.ndim - 2))):
        offset: Any = sum(each for each, _ in corner)
        weight: Any = math.prod(each for _, each in corner)
        picked = tc.take_along_axis(pixels, offset.reshape(batch, 1, points), 2)
        total = total + widened(picked) * weight.reshape(batch, 1, points)
    return like(x, total.reshape(batch, channels, *grid.shape[1:-1]))  # type: ignore[attr-defined]


@operator("AffineGrid")
def affine_grid(call: Call, theta: Value, size: Value, *, align_corners: int = 0) -> Value:
    """The standard's body fails on a batch of one."""
    sizes, wide = call.sizes(size)[2:], widened(theta)
    columns = wide[(slice(None), *[None] * len(sizes))]
    grid = columns[..., -1]
    for axis, count in enumerate(sizes):
        steps = call.replay.arange(count, wide.dtype) * 2
        line = (steps / derive(max, count - 1, 1) if align_corners else (steps + 1) / count) - 1
        grid = grid + columns[..., -2 - axis] * spread(line, 1 + axis, grid.ndim)
    return like(theta, grid)


@operator("RoiAlign")
def roi_align(
    call: Call,
    x: Value,
    regions: Value,
    images: Value,
    *,
    coordinate_transformation_mode: str | None = None,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Value:
    default = "half_pixel" if call.opset >= 16 else "output_half_pixel"
    name = coordinate_transformation_mode or default
    choose("coordinate_transformation_mode", name, "half_pixel", "output_half_pixel")
    choose("mode", mode, "avg", "max")
    corners = widened(regions) * spatial_scale - (0.5 if name == "half_pixel" else 0)

    def taps(column: int, bins: int, size: Any) -> tuple[Any, Any, Any]:
        """Indices and weights as (region, bin, tap), and which taps a region has."""
        start, extent = corners[:, column], corners[:, column + 2] - corners[:, column]
        step = (extent if name == "half_pixel" else tc.maximum(extent, 1))[:, None, None] / bins
        samples: Any
        if sampling_ratio > 0:
            samples, most = call.replay.full(step.shape, sampling_ratio, step.dtype), sampling_ratio
        else:  # One for each pixel. All regions get room for as many as the largest has.
            samples = tc.ceil(step)
            largest = tc.max(tc.pad(samples[:, 0, 0], (0, 1), constant_values=1))
            most = call.size(largest.astype("int32"))
        # Each sample has two taps: the pixels before and after it.
        numbers = call.replay.arange(2 * most, "int32")
        sample, side = like(step, numbers // 2), like(step, numbers % 2)
        share = tc.maximum(samples, 1)
        first = start[:, None, None] + call.replay.arange(bins, step.dtype)[:, None] * step
        position = first + (sample + 0.5) * step / share
        inside, is_real = tc.clip(position, 0, size - 1), sample < samples
        index = tc.floor(inside) + side
        weight = tc.where(
            is_real & (position >= -1) & (position <= size), 1 - abs(index - inside), 0
        )
        index = tc.clip(index.astype("int32"), 0, size - 1)
        return index, weight / share if mode == "avg" else weight, is_real

    batch, channels, height, width = x.shape
    rows, columns = taps(1, output_height, height), taps(0, output_width, width)
    # From here on, the axes are (region, row, tap, column, tap).
    row, row_weight, has_row = (each[..., None, None] for each in rows)
    column, column_weight, has_column = (each[..., None, None, :, :] for each in columns)
    pixels = x.transpose(0, 2, 3, 1).reshape(batch * height * width, channels)
    offsets = (spread(images.astype("int32"), 0, 5) * height + row) * width + column
    weights, is_real = row_weight * column_weight, has_row & has_column

    def pooled(part: Any) -> Any:
        terms = widened(tc.take(pixels, offsets[part], 0)) * weights[part][..., None]
        if mode == "avg":
            return tc.sum(terms, (2, 4))
        # The standard's reference, like ONNX Runtime, takes the largest weighted pixel.
        return tc.max(tc.where(is_real[part][..., None], terms, -math.inf), (2, 4))

    # The pixels of all samples would take many times the result's memory, so bins go row by row.
    rows_at_once = -(-output_height // _MAX_BANDS)
    starts = range(0, output_height, rows_at_once)
    is_real = is_real.broadcast_to(offsets.shape)
    y = tc.concatenate([pooled(along(1, slice(i, i + rows_at_once))) for i in starts], 1)
    y = y if mode == "avg" else tc.where(y == -math.inf, 0, y)
    return like(x, y.transpose(0, 3, 1, 2))
