"""Normalisation and softmax. Weights and biases are applied after normalising."""

from tentacl._core.native import call
from tentacl._core.types import (
    DeviceLike,
    Layout,
    Operand,
    Out,
    OutQuant,
    Result,
    Shape,
)
from tentacl.ops.operands import call_named


def softmax(
    x: Operand,
    axis: int = -1,
    *,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return exp(x) over its sum along an axis, with no overflow.

    >>> tc.softmax([1000.0, 1000.0])
    array([0.5, 0.5])
    """
    return call("softmax", (x,), out, device, {"axis": axis, "out_quant": out_quant})


def log_softmax(
    x: Operand, axis: int = -1, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return the logarithm of the softmax, with no underflow.

    >>> tc.log_softmax([0.0, 1000.0])
    array([-1000.,     0.])
    """
    return call("log_softmax", (x,), out, device, {"axis": axis})


def normalize(
    x: Operand,
    p: float = 2,
    axis: int = 1,
    eps: float = 1e-12,
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Divide by the p-norm along an axis, or by eps if that is greater.

    >>> tc.normalize([[3.0, 4.0]])
    array([[0.6, 0.8]])
    """
    return call("normalize", (x,), out, device, {"p": p, "axis": axis, "eps": eps})


def layer_norm(
    x: Operand,
    normalized_shape: Shape,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Standardise over the last axes, whose shape is given.

    >>> tc.layer_norm([[1.0, 3.0]], 2, eps=0)
    array([[-1.,  1.]])
    """
    operands = {"x": x, "weight": weight, "bias": bias}
    return call_named(
        "layer_norm", operands, out, device, {"normalized_shape": normalized_shape, "eps": eps}
    )


def rms_norm(
    x: Operand,
    normalized_shape: Shape,
    weight: Operand | None = None,
    eps: float | None = None,
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Divide by the root mean square over the last axes. eps defaults to the machine epsilon.

    >>> tc.rms_norm([[2.0, -2.0]], 2, eps=0)
    array([[ 1., -1.]])
    """
    operands = {"x": x, "weight": weight}
    return call_named(
        "rms_norm", operands, out, device, {"normalized_shape": normalized_shape, "eps": eps}
    )


def group_norm(
    x: Operand,
    num_groups: int,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    *,
    layout: Layout = "NHWC",
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Standardise each group of channels of each image.

    >>> tc.group_norm([[1.0, 3.0, 9.0, 5.0]], 2, eps=0)
    array([[-1.,  1.,  1., -1.]])
    """
    operands = {"x": x, "weight": weight, "bias": bias}
    return call_named(
        "group_norm",
        operands,
        out,
        device,
        {"num_groups": num_groups, "eps": eps, "layout": layout},
    )


def instance_norm(
    x: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    eps: float = 1e-5,
    layout: Layout = "NHWC",
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Standardise each channel of each image.

    >>> tc.instance_norm([[[1.0, 3.0]]], eps=0, layout="NCHW")
    array([[[-1.,  1.]]])
    """
    operands = {"x": x, "weight": weight, "bias": bias}
    return call_named("instance_norm", operands, out, device, {"eps": eps, "layout": layout})


def batch_norm(
    x: Operand,
    running_mean: Operand,
    running_var: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    eps: float = 1e-5,
    layout: Layout = "NHWC",
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Standardise each channel by its stored statistics, as in inference.

    >>> tc.batch_norm([[5.0, 5.0]], [1.0, 2.0], [4.0, 1.0], eps=0)
    array([[2., 3.]])
    """
    operands = {
        "x": x,
        "running_mean": running_mean,
        "running_var": running_var,
        "weight": weight,
        "bias": bias,
    }
    return call_named("batch_norm", operands, out, device, {"eps": eps, "layout": layout})
