"""Pooling. The stride is the kernel's size unless given."""

from tentacl._core.native import call
from tentacl._core.types import DeviceLike, Layout, Operand, Out, Padding, Pair, Result


def max_pool2d(
    x: Operand,
    kernel: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
    layout: Layout = "NHWC",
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
    }
    return call("avg_pool2d", (x,), out, device, parameters)
