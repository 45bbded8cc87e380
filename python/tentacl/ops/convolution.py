"""Convolutions."""

from tentacl._core.native import call
from tentacl._core.types import DeviceLike, Layout, Operand, Out, OutQuant, Padding, Pair, Result
from tentacl.ops.activation import ActivationLike


def conv2d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    activation: ActivationLike = None,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Slide filters over a batch of images.

    The weight is (O, H, W, I / groups) with "NHWC", and (O, I / groups, H, W) with "NCHW".
    `padding` is a number, (h, w), ((top, bottom), (left, right)), "valid" or "same".

    >>> tc.conv2d(np.ones((1, 8, 8, 3)), np.ones((16, 3, 3, 3)), stride=2, padding="same").shape
    (1, 4, 4, 16)
    """
    operands = (x, weight) if bias is None else (x, weight, bias)
    parameters = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "activation": activation,
        "layout": layout,
        "out_quant": out_quant,
    }
    return call("conv2d", operands, out, device, parameters)


def depthwise_conv2d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    activation: ActivationLike = None,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Convolve each channel with filters of its own.

    The weight is (1, H, W, O) with "NHWC", and (O, 1, H, W) with "NCHW". O is a multiple of the
    input's channels, and each input channel gives that many consecutive outputs.

    >>> tc.depthwise_conv2d(np.ones((1, 3, 3, 2)), np.ones((1, 3, 3, 2)))
    array([[[[9., 9.]]]])
    """
    operands = (x, weight) if bias is None else (x, weight, bias)
    parameters = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "activation": activation,
        "layout": layout,
        "out_quant": out_quant,
    }
    return call("depthwise_conv2d", operands, out, device, parameters)


def conv1d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    activation: ActivationLike = None,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """As conv2d, with one spatial axis: x is (N, W, C), or (N, C, W) with "NCW" or "NCHW".

    >>> tc.conv1d(np.ones((1, 8, 3)), np.ones((16, 3, 3))).shape
    (1, 6, 16)
    """
    operands = (x, weight) if bias is None else (x, weight, bias)
    parameters = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "activation": activation,
        "layout": layout,
        "out_quant": out_quant,
    }
    return call("conv1d", operands, out, device, parameters)


def conv3d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    activation: ActivationLike = None,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """As conv2d, with a depth before the height. "NCDHW" and "NCHW" put channels first.

    >>> tc.conv3d(np.ones((1, 4, 8, 8, 3)), np.ones((16, 3, 3, 3, 3))).shape
    (1, 2, 6, 6, 16)
    """
    operands = (x, weight) if bias is None else (x, weight, bias)
    parameters = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "activation": activation,
        "layout": layout,
        "out_quant": out_quant,
    }
    return call("conv3d", operands, out, device, parameters)


def conv_transpose2d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    output_padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    activation: ActivationLike = None,
    layout: Layout = "NHWC",
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Spread each pixel over a window of a larger image: the gradient of conv2d.

    The weight is (O, H, W, I / groups) with "NHWC", and (I, O / groups, H, W) with "NCHW". The
    padding is cut off the result, and "same" leaves the input's size times the stride.
    `output_padding` adds pixels at the bottom and right.

    >>> tc.conv_transpose2d(np.ones((1, 4, 4, 3)), np.ones((5, 3, 3, 3)), stride=2).shape
    (1, 9, 9, 5)
    """
    operands = (x, weight) if bias is None else (x, weight, bias)
    parameters = {
        "stride": stride,
        "padding": padding,
        "output_padding": output_padding,
        "dilation": dilation,
        "groups": groups,
        "activation": activation,
        "layout": layout,
        "out_quant": out_quant,
    }
    return call("conv_transpose2d", operands, out, device, parameters)
