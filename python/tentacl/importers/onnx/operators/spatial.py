"""Convolutions and pooling."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import tentacl as tc
from tentacl._core.dims import derive, differ
from tentacl._core.errors import UnsupportedError
from tentacl.graph import limits
from tentacl.graph.value import Value
from tentacl.importers.axes import same_padding, spread
from tentacl.importers.onnx.table import Call, choose, like, operator, widened


@dataclass(frozen=True)
class Window:
    """Each field has an item for each spatial axis."""

    kernel: Sequence[Any]
    stride: Sequence[int]
    dilation: Sequence[int]
    padding: Sequence[Any]  # Pairs.

    def span(self, axis: int) -> Any:
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def parameters(self) -> dict[str, Any]:
        return {
            "stride": self.stride,
            "dilation": self.dilation,
            "padding": self.padding,
            "layout": "NCHW",
        }

    def part(self, start: int, stop: int) -> "Window":
        """Some of the axes; one alone gets a trivial second."""
        extra = [[1], [1], [1], [(0, 0)]] if stop - start == 1 else [[]] * 4
        fields = (self.kernel, self.stride, self.dilation, self.padding)
        return Window(*([*own[start:stop], *more] for own, more in zip(fields, extra, strict=True)))  # type: ignore[misc]


def _check_rank(x: Any) -> None:
    if x.ndim > 5:
        raise UnsupportedError(f"{x.ndim - 2} spatial axes are not implemented")


def _halves(total: Any, auto_pad: str) -> tuple[Any, Any]:
    less = total // 2
    return (less, total - less) if auto_pad == "SAME_UPPER" else (total - less, less)


def window_of(
    x: Any, kernel: Sequence[Any], auto_pad: str, pads: Any, strides: Any, dilations: Any
) -> Window:
    rank = x.ndim - 2
    choose("auto_pad", auto_pad, "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
    if not kernel or len(kernel) != rank or (pads and len(pads) != 2 * rank):
        raise ValueError(f"the kernel {kernel} and the pads {pads} do not suit the input {x.shape}")
    pads = (0,) * 2 * rank if not pads or auto_pad == "VALID" else pads
    ones = (1,) * rank
    window = Window(
        kernel, strides or ones, dilations or ones, list(zip(pads, pads[rank:], strict=False))
    )
    if not auto_pad.startswith("SAME"):
        return window
    totals = [
        derive(same_padding, size if stride > 1 else 1, window.span(axis), max(stride, 1))
        for axis, (size, stride) in enumerate(zip(x.shape[2:], window.stride, strict=True))
    ]
    return replace(window, padding=[_halves(total, auto_pad) for total in totals])


def convolution_parameters(
    x: Any,
    weight: Any,
    *,
    auto_pad: str = "NOTSET",
    dilations: Any = None,
    group: int = 1,
    kernel_shape: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> tuple[str, dict[str, Any]]:
    """Return the name of tentacl's operator, and its parameters."""
    if kernel_shape and any(map(differ, kernel_shape, weight.shape[2:])):
        raise ValueError(f"kernel_shape is {kernel_shape}, but the weight is {weight.shape}")
    window = window_of(x, weight.shape[2:], auto_pad, pads, strides, dilations)
    _check_rank(x)
    return f"conv{x.ndim - 2}d", {"groups": group, **window.parameters()}


@operator("Conv", attributes=convolution_parameters)
def convolution(_: Call, x: Value, weight: Value, bias: Any = None, **attributes: Any) -> Any:
    name, parameters = convolution_parameters(x, weight, **attributes)
    return getattr(tc, name)(x, weight, bias, **parameters)


def _transposed(x: Value, weight: Value, window: Window, groups: int) -> Any:
    """With no padding."""
    _check_rank(x)
    if x.ndim == 3:
        return _transposed(x[..., None], weight[..., None], window.part(0, 1), groups)[..., 0]
    if x.ndim == 4:
        parameters = replace(window, padding=[0, 0]).parameters()
        return tc.conv_transpose2d(x, weight, groups=groups, **parameters)
    # In three dimensions, it is a convolution of the input with zeros between its elements.
    spaced = x[:, :, :, None, :, None, :, None]
    widths = [(0, 0)] * 2 + [pair for step in window.stride for pair in ((0, 0), (0, step - 1))]
    sizes = [size * step for size, step in zip(x.shape[2:], window.stride, strict=True)]
    ends = [slice(size - step + 1) for size, step in zip(sizes, window.stride, strict=True)]
    spaced = tc.pad(spaced, widths).reshape(*x.shape[:2], *sizes)[(..., *ends)]
    filters = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    filters = filters.reshape(-1, *filters.shape[2:])[..., ::-1, ::-1, ::-1]
    padding = [window.span(axis) - 1 for axis in range(3)]
    return tc.conv3d(
        spaced, filters, padding=padding, dilation=window.dilation, groups=groups, layout="NCHW"
    )


@operator("ConvTranspose")
def transposed_convolution(
    _: Call,
    x: Value,
    weight: Value,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Any = None,
    group: int = 1,
    kernel_shape: Any = None,
    output_padding: Any = None,
    output_shape: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Any:
    window, rank = window_of(x, weight.shape[2:], auto_pad, pads, strides, dilations), x.ndim - 2
    extra, cuts = output_padding or (0,) * rank, []
    for axis, (size, stride) in enumerate(zip(x.shape[2:], window.stride, strict=True)):
        before, after = window.padding[axis]
        if output_shape or auto_pad.startswith("SAME"):
            total = window.span(axis) + extra[axis] - stride
            if output_shape:
                total += size * stride - output_shape[axis - rank]
            before, after = _halves(total, auto_pad) if total >= 0 else (0, total)
        cuts.append((before, after - extra[axis]))
    if rank == 2 and all(-after < s for (_, after), s in zip(cuts, window.stride, strict=True)):
        padding = [(before, max(after, 0)) for before, after in cuts]
        more = [max(-after, 0) for _, after in cuts]
        parameters = replace(window, padding=padding).parameters()
        return tc.conv_transpose2d(x, weight, bias, output_padding=more, groups=group, **parameters)
    y = _transposed(x, weight, window, group)
    y = tc.pad(y, [(0, 0)] * 2 + [(0, max(-after, 0)) for _, after in cuts])
    y = y[(..., *(slice(before, -after if after > 0 else None) for before, after in cuts))]
    return y if bias is None else y + spread(bias, 1, x.ndim)


@operator("Col2Im")
def columns_to_image(
    call: Call,
    x: Value,
    image_shape: Value,
    block_shape: Value,
    *,
    dilations: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Value:
    sizes, kernel = call.sizes(image_shape), list(map(int, call.sizes(block_shape)))
    taps = math.prod(kernel)
    total = call.replay.full([x.shape[0], x.shape[1] // taps, *sizes], 0, widened(x).dtype)
    window = window_of(total, kernel, "NOTSET", pads, strides, dilations)
    # The position in the flattened image of each tap of each block. Padding goes to one more.
    positions: Any = 0
    is_inside: Any = True
    for axis, size in enumerate(sizes):
        (before, after), stride = window.padding[axis], window.stride[axis]
        blocks = call.replay.arange((size + before + after - window.span(axis)) // stride + 1)
        own = spread(call.replay.arange(kernel[axis]) * window.dilation[axis], axis, 2 * len(sizes))
        own = own + spread(blocks * stride - before, axis, len(sizes))
        positions, is_inside = positions * size + own, is_inside & (own >= 0) & (own < size)
    area, planes = math.prod(sizes), math.prod(total.shape[:2])
    positions = tc.where(is_inside, positions, area).reshape(taps * x.shape[2], 1)
    updates = widened(x).reshape(planes, taps * x.shape[2]).T
    zeros = call.replay.full([area + 1, planes], 0, total.dtype)
    sums = tc.scatter_nd(zeros, positions, updates, reduction="add")
    return like(x, sums[:area].T.reshape(total.shape))


def _pool(function: Callable[..., Any], x: Value, window: Window, **more: Any) -> Any:
    def planes(x: Value, part: Window) -> Any:
        return function(x, part.kernel, **part.parameters(), **more)

    _check_rank(x)
    if x.ndim < 5:
        return planes(x, window) if x.ndim == 4 else planes(x[..., None], window.part(0, 1))[..., 0]
    # A box is pooled over its planes, and then over its depth.
    batch, channels, depth, *sizes = x.shape
    y = planes(x.reshape(batch, channels * depth, *sizes), window.part(1, 3))
    z = planes(y.reshape(batch, channels, depth, math.prod(y.shape[2:])), window.part(0, 1))
    return z.reshape(*z.shape[:3], *y.shape[2:])


def _first_positions(call: Call, x: Value, y: Value, window: Window, by_columns: bool) -> Any:
    """Where in x each window first has the value that it was pooled to."""
    order = (0, 1, *range(x.ndim - 1, 1, -1)) if by_columns else tuple(range(x.ndim))
    numbers = call.replay.arange(x.size).reshape([x.shape[i] for i in order]).transpose(order)
    widths = [(0, 0)] * 2 + [
        (a, b + s) for (a, b), s in zip(window.padding, window.stride, strict=True)
    ]
    values, numbers = tc.pad(x, widths), tc.pad(numbers, widths, constant_values=-1)
    found: Any = -1
    limits.LIST.check(math.prod(window.kernel))
    for tap in reversed(list(itertools.product(*map(range, window.kernel)))):
        steps = zip(tap, window.dilation, window.stride, y.shape[2:], strict=True)
        index = (..., *(slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, s, n in steps))
        matches = (values[index] == y) | tc.isnan(values[index])
        found = tc.where(matches & (numbers[index] >= 0), numbers[index], found)
    return found


@operator("MaxPool")
def max_pool(
    call: Call,
    x: Value,
    *,
    kernel_shape: Any,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Any = None,
    pads: Any = None,
    storage_order: int = 0,
    strides: Any = None,
) -> Any:
    window = window_of(x, kernel_shape, auto_pad, pads, strides, dilations)
    y = _pool(tc.max_pool2d, x, window, ceil_mode=bool(ceil_mode))
    return (y, _first_positions(call, x, y, window, bool(storage_order))) if call.wants(1) else y


@operator("MaxUnpool")
def max_unpool(
    call: Call,
    x: Value,
    positions: Value,
    shape: Any = None,
    *,
    kernel_shape: Any,
    pads: Any = None,
    strides: Any = None,
) -> Any:
    window = window_of(x, kernel_shape, "NOTSET", pads, strides, None)
    axes = zip(x.shape[2:], window.stride, kernel_shape, window.padding, strict=True)
    own = [*x.shape[:2], *((n - 1) * s + k - sum(pair) for n, s, k, pair in axes)]
    target = own if shape is None else call.sizes(shape)
    zeros = call.replay.full([math.prod(target)], 0, x.dtype)
    return tc.scatter_nd(zeros, positions[..., None], x).reshape(target)


@operator("AveragePool")
def average_pool(
    _: Call,
    x: Value,
    *,
    kernel_shape: Any,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Any:
    window = window_of(x, kernel_shape, auto_pad, pads, strides, dilations)
    return _pool(
        tc.avg_pool2d,
        x,
        window,
        ceil_mode=bool(ceil_mode),
        count_include_pad=bool(count_include_pad),
    )


@operator("LpPool")
def lp_pool(
    _: Call,
    x: Value,
    *,
    kernel_shape: Any,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Any = None,
    p: int = 2,
    pads: Any = None,
    strides: Any = None,
) -> Value:
    window = window_of(x, kernel_shape, auto_pad, pads, strides, dilations)
    sizes = _pool(tc.max_pool2d, x, window, ceil_mode=bool(ceil_mode)).shape[2:]
    # With zeros in every window's whole reach, a sum is a mean times the kernel's size.
    widths = [(a, b + s) for (a, b), s in zip(window.padding, window.stride, strict=True)]
    powers = tc.pad(abs(widened(x)) ** p, [(0, 0), (0, 0), *widths])
    means = _pool(tc.avg_pool2d, powers, replace(window, padding=[(0, 0)] * len(sizes)))
    return like(x, (means[(..., *map(slice, sizes))] * math.prod(kernel_shape)) ** (1 / p))


@operator("GlobalAveragePool")
def global_average_pool(_: Call, x: Value) -> Any:
    return tc.mean(x, tuple(range(2, x.ndim)), keepdims=True)


@operator("GlobalMaxPool")
def global_max_pool(_: Call, x: Value) -> Any:
    return tc.max(x, tuple(range(2, x.ndim)), keepdims=True)


@operator("GlobalLpPool")
def global_lp_pool(_: Call, x: Value, *, p: int = 2) -> Value:
    return like(x, tc.sum(abs(widened(x)) ** p, tuple(range(2, x.ndim)), keepdims=True) ** (1 / p))
