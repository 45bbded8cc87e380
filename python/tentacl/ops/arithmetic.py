"""Elementwise arithmetic, with NumPy's broadcasting."""

from numpy.typing import DTypeLike

from tentacl._core.native import call
from tentacl._core.types import DeviceLike, Operand, Out, Result
from tentacl.ops.activation import ActivationLike


def add(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a + b.

    >>> tc.add([1, 2], 10)
    array([11, 12])
    """
    return call("add", (a, b), out, device, {"activation": activation})


def subtract(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a - b.

    >>> tc.subtract([1, 2], 10)
    array([-9, -8])
    """
    return call("subtract", (a, b), out, device, {"activation": activation})


def multiply(
    a: Operand,
    b: Operand,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a * b.

    >>> tc.multiply([1, 2], 10)
    array([10, 20])
    """
    return call("multiply", (a, b), out, device, {"activation": activation})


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


def astype(x: Operand, dtype: DTypeLike, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Convert to another dtype. Floats saturate to integers, and NaN gives 0.

    >>> tc.astype([-1.0, 2.9, 300.0], "uint8")
    array([  0,   2, 255], dtype=uint8)
    """
    return call("astype", (x,), out, device, {"dtype": dtype})
