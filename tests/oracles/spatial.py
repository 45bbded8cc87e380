"""Convolutions, pooling and resizing."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oracles.elementwise import floating
from oracles.products import with_bias


def pair(value):
    return (value, value) if np.ndim(value) == 0 else tuple(value)


def windows(x, kernel, stride, padding, dilation, fill, ceil_mode=False, beyond=None):
    """Of an NHWC image, as (N, H, W, C, kernel H, kernel W)."""
    spans = [(k - 1) * d + 1 for k, d in zip(pair(kernel), pair(dilation), strict=True)]
    pads, extras = [], []
    for axis, (size, span, step) in enumerate(zip(x.shape[1:3], spans, pair(stride), strict=True)):
        if padding == "same":
            total = max((math.ceil(size / step) - 1) * step + span - size, 0)
            before, after = total // 2, total - total // 2
        else:
            sides = (padding, padding) if isinstance(padding, int) else padding
            before, after = (0, 0) if padding == "valid" else pair(sides[axis])
        last_start = math.ceil((size + before + after - span) / step) * step
        rounds_up = ceil_mode and last_start < size + before
        pads.append((before, after))
        extras.append((0, max(last_start + span - size - before - after, 0) if rounds_up else 0))
        if ceil_mode:
            spans[axis] = (span, min(last_start, size + before - 1) + 1)
    x = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    x = np.pad(x, [(0, 0), *extras, (0, 0)], constant_values=fill if beyond is None else beyond)
    spans, ends = zip(*spans, strict=True) if ceil_mode else (spans, (None, None))
    (sy, sx), (dy, dx) = pair(stride), pair(dilation)
    return sliding_window_view(x, spans, (1, 2))[:, : ends[0] : sy, : ends[1] : sx, :, ::dy, ::dx]


def in_nhwc(function, layout, *images):
    if layout == "NHWC":
        return function(*images)
    result = function(*(np.moveaxis(x, 1, -1) for x in images))
    return np.moveaxis(result, -1, 1)


def conv2d(
    x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, activation=None, layout="NHWC"
):
    def products(x, w):
        patches = windows(x, w.shape[1:3], stride, padding, dilation, 0)
        parts = zip(np.split(patches, groups, 3), np.split(w, groups), strict=True)
        return np.concatenate([np.tensordot(p, f, [(4, 5, 3), (1, 2, 3)]) for p, f in parts], 3)

    return in_nhwc(lambda *xw: with_bias(products, xw, bias, activation), layout, x, weight)


def depthwise_conv2d(x, weight, bias=None, layout="NHWC", **parameters):
    weight = weight.transpose(3, 1, 2, 0) if layout == "NHWC" else weight
    return conv2d(x, weight, bias, groups=x.shape[layout.index("C")], layout=layout, **parameters)


def max_pool2d(x, kernel, stride=None, padding=0, dilation=1, ceil_mode=False, layout="NHWC"):
    lowest = {"f": -np.inf, "b": False}.get(x.dtype.kind)
    lowest = np.iinfo(x.dtype).min if lowest is None else lowest
    geometry = (kernel, stride or kernel, padding, dilation, lowest, ceil_mode)
    return in_nhwc(lambda x: windows(x, *geometry).max((4, 5)), layout, x)


def avg_pool2d(
    x,
    kernel,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    count_include_pad=True,
    layout="NHWC",
):
    def average(x):
        geometry = (kernel, stride or kernel, padding, dilation)
        sums = windows(x.astype(np.float64), *geometry, 0, ceil_mode).sum((4, 5))
        counts = windows(np.ones(x.shape), *geometry, count_include_pad, ceil_mode, 0).sum((4, 5))
        return (sums / counts).astype(floating(x.dtype))

    return in_nhwc(average, layout, x)


def conv1d(x, weight, bias=None, stride=1, padding=0, dilation=1, layout="NHWC", **parameters):
    def flat(x, w):
        sides = padding if isinstance(padding, str) else (0, *np.atleast_1d(padding).tolist())
        return conv2d(
            x[:, None], w[:, None], bias, (1, stride), sides, (1, dilation), **parameters
        )[:, 0]

    return in_nhwc(flat, layout, x, weight)


def conv3d(
    x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, activation=None, layout="NHWC"
):
    (sz, *steps), (pz, *pads), (dz, *gaps) = (
        np.broadcast_to(v, 3).tolist() for v in (stride, padding, dilation)
    )

    def products(x, w):
        x = np.pad(x, [(0, 0), (pz, pz), (0, 0), (0, 0), (0, 0)])
        taps = range(w.shape[1])
        planes = [
            sum(conv2d(x[:, z + k * dz], w[:, k], None, steps, pads, gaps, groups) for k in taps)
            for z in range(0, x.shape[1] - taps[-1] * dz, sz)
        ]
        return np.stack(planes, 1)

    return in_nhwc(lambda *xw: with_bias(products, xw, bias, activation), layout, x, weight)


def conv_transpose2d(
    x,
    weight,
    bias=None,
    stride=1,
    padding=0,
    output_padding=0,
    dilation=1,
    groups=1,
    activation=None,
    layout="NHWC",
):
    """Scatters each tap's products over the whole result, and crops that."""
    if layout == "NCHW":
        weight = np.concatenate([part.transpose(1, 2, 3, 0) for part in np.split(weight, groups)])
    (sy, sx), (dy, dx) = pair(stride), pair(dilation)

    def products(x, w):
        n, height, width, _ = x.shape
        spans = (w.shape[1] - 1) * dy + 1, (w.shape[2] - 1) * dx + 1
        whole = np.zeros(
            (n, (height + 1) * sy + spans[0] + dy, (width + 1) * sx + spans[1] + dx, len(w)),
            x.dtype,
        )
        for ky, kx in np.ndindex(w.shape[1:3]):
            tap = conv2d(x, w[:, ky, kx, None, None], groups=groups)
            whole[:, ky * dy :: sy, kx * dx :: sx][:, :height, :width] += tap
        crops = []
        for axis, (size, step, span) in enumerate(
            zip((height, width), (sy, sx), spans, strict=True)
        ):
            if padding == "same":
                before, stop = max(span - step, 0) // 2, max(span - step, 0) // 2 + size * step
            else:
                before, after = pair(padding if isinstance(padding, int) else padding[axis])
                stop = (size - 1) * step + span - after
            crops.append(slice(before, stop + pair(output_padding)[axis]))
        return whole[:, crops[0], crops[1]]

    return in_nhwc(lambda x: with_bias(products, (x, weight), bias, activation), layout, x)


def interpolate(
    x,
    size=None,
    scale_factor=None,
    mode="nearest",
    align_corners=False,
    half_pixel=None,
    layout="NHWC",
):
    dtype = floating(x.dtype) if mode == "bilinear" else x.dtype
    half = 0.5 * (mode != "nearest" and not align_corners if half_pixel is None else half_pixel)
    for i, axis in enumerate(map(layout.index, "HW")):
        length = x.shape[axis]
        outputs = pair(size)[i] if size else int(length * pair(scale_factor)[i])
        ratio = length / outputs if size else 1 / pair(scale_factor)[i]
        ratio = (length - 1) / max(outputs - 1, 1) if align_corners else ratio
        if mode == "bilinear":
            positions = (np.arange(outputs) + half) * ratio - half
            x = np.apply_along_axis(
                lambda line, at=positions: np.interp(at, range(len(line)), line), axis, x
            )
        else:
            positions = (np.arange(outputs, dtype="f") + half) * np.float32(
                ratio
            ) + 0.5 * align_corners
            x = x.take(positions.astype(int), axis, mode="clip")
    return x.astype(dtype)


ORACLES = {
    f.__name__: f
    for f in (
        conv1d,
        conv2d,
        conv3d,
        depthwise_conv2d,
        conv_transpose2d,
        max_pool2d,
        avg_pool2d,
        interpolate,
    )
}
