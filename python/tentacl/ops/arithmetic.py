"""Elementwise arithmetic, with NumPy's broadcasting."""

from typing import Literal

from numpy.typing import DTypeLike

from tentacl._core.native import call, raise_to
from tentacl._core.types import (
    DeviceLike,
    Layout,
    Operand,
    Out,
    OutQuant,
    Result,
)
from tentacl.ops.activation import ActivationLike

type Overflow = Literal["wrap", "saturate"]
# With these parameters, each operator is its plain arithmetic.
PLAIN_DEFAULTS = {"overflow": "wrap", "scale": 1, "rounding": "half_even"}


def add(
    a: Operand,
    b: Operand,
    *,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    activation: ActivationLike = None,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a + b, in `dtype` if one is given. Integers wrap or saturate.

    >>> tc.add(np.uint8([200]), 100, overflow="saturate")
    array([255], dtype=uint8)
    """
    if overflow == "wrap" and dtype is activation is out_quant is None:
        return call("add", (a, b), out, device)
    parameters = {
        "overflow": overflow,
        "dtype": dtype,
        "activation": activation,
        "out_quant": out_quant,
    }
    return call("add", (a, b), out, device, parameters)


def subtract(
    a: Operand,
    b: Operand,
    *,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    activation: ActivationLike = None,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a - b, in `dtype` if one is given. Integers wrap or saturate.

    >>> tc.subtract(np.uint8([1]), np.uint8([2]), dtype="int16")
    array([-1], dtype=int16)
    """
    if overflow == "wrap" and dtype is activation is out_quant is None:
        return call("subtract", (a, b), out, device)
    parameters = {
        "overflow": overflow,
        "dtype": dtype,
        "activation": activation,
        "out_quant": out_quant,
    }
    return call("subtract", (a, b), out, device, parameters)


def multiply(
    a: Operand,
    b: Operand,
    *,
    scale: float = 1,
    rounding: Literal["half_even", "half_away", "zero"] = "half_even",
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    activation: ActivationLike = None,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a * b * scale, in `dtype` if one is given.

    For integers the scale is 1/255 or 1/2**n with n up to 15. The product is formed exactly, then
    rounded, and then wrapped or saturated.

    >>> tc.multiply(np.uint8([200, 255]), 128, scale=1 / 255)
    array([100, 128], dtype=uint8)
    """
    if scale == 1 and overflow == "wrap" and dtype is activation is out_quant is None:
        return call("multiply", (a, b), out, device)
    parameters = {
        "scale": scale,
        "rounding": rounding,
        "overflow": overflow,
        "dtype": dtype,
        "activation": activation,
        "out_quant": out_quant,
    }
    return call("multiply", (a, b), out, device, parameters)


def divide(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a / b. Integers give float32.

    >>> tc.divide([1, 2], 4)
    array([0.25, 0.5 ], dtype=float32)
    """
    return call("divide", (a, b), out, device, {"activation": activation})


def floor_divide(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a // b. An integer divided by zero gives 0.

    >>> tc.floor_divide([-7, 7], 2)
    array([-4,  3])
    """
    return call("floor_divide", (a, b), out, device, {"activation": activation})


def remainder(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a % b, which has b's sign. An integer divided by zero leaves 0.

    >>> tc.remainder([-7, 7], 3)
    array([2, 1])
    """
    return call("remainder", (a, b), out, device, {"activation": activation})


def maximum(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the greater of each pair, or NaN if either is.

    >>> tc.maximum([1, 5], 3)
    array([3, 5])
    """
    return call("maximum", (a, b), out, device, {"activation": activation})


def minimum(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the lesser of each pair, or NaN if either is.

    >>> tc.minimum([1, 5], 3)
    array([1, 3])
    """
    return call("minimum", (a, b), out, device, {"activation": activation})


def squared_difference(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return (a - b) ** 2.

    >>> tc.squared_difference([1, 5], 3)
    array([4, 4])
    """
    return call("squared_difference", (a, b), out, device, {"activation": activation})


def power(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a ** b. A negative exponent of an integer raises ValueError.

    >>> tc.power([2, 3], 2)
    array([4, 9])
    """
    return raise_to(a, b, out, device, activation)


def prelu(
    x: Operand,
    weight: Operand,
    *,
    layout: Layout = "NHWC",
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Multiply negative values by a weight: a vector has one per channel, and others broadcast.

    >>> tc.prelu([[-2.0, -2.0, 2.0]], [0.5, 0.25, 0.1])
    array([[-1. , -0.5,  2. ]])
    """
    return call("prelu", (x, weight), out, device, {"layout": layout})
