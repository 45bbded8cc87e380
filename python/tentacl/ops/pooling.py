"""Pooling, whose stride is the kernel's size unless given, and resizing."""

from collections.abc import Sequence
from typing import Literal

from tentacl._core.native import call
from tentacl._core.types import DeviceLike, Layout, Operand, Out, OutQuant, Padding, Pair, Result


def max_pool2d(
    x: Operand,
    kernel: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the largest value of each window. Padding never wins, and NaN always does.

    >>> tc.max_pool2d([[[[1, 2], [4, 3]]]], 2, layout="NCHW")
    array([[[[4]]]])
    """
    parameters = {
        "kernel": kernel,
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "ceil_mode": ceil_mode,
        "layout": layout,
        "out_quant": out_quant,
    }
    return call("max_pool2d", (x,), out, device, parameters)


def avg_pool2d(
    x: Operand,
    kernel: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the mean of each window. Integers give float32.

    >>> tc.avg_pool2d([[[[1, 2], [4, 3]]]], 2, layout="NCHW")
    array([[[[2.5]]]], dtype=float32)
    """
    parameters = {
        "kernel": kernel,
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "ceil_mode": ceil_mode,
        "count_include_pad": count_include_pad,
        "layout": layout,
        "out_quant": out_quant,
    }
    return call("avg_pool2d", (x,), out, device, parameters)


def interpolate(
    x: Operand,
    size: Pair | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: Literal["nearest", "nearest-exact", "bilinear"] = "nearest",
    *,
    align_corners: bool = False,
    half_pixel: bool | None = None,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Resize images.

    With `align_corners`, the first and last pixels coincide. With `half_pixel`, the images' outer
    edges do, which as in PyTorch is the default except for "nearest". With neither, output i reads
    input i * input size / output size.

    >>> tc.interpolate([[[[0.0, 4.0]]]], (1, 4), mode="bilinear", layout="NCHW")
    array([[[[0., 1., 3., 4.]]]])
    """
    parameters = {
        "size": size,
        "scale_factor": scale_factor,
        "mode": mode,
        "align_corners": align_corners,
        "half_pixel": half_pixel,
        "layout": layout,
        "out_quant": out_quant,
    }
    return call("interpolate", (x,), out, device, parameters)
