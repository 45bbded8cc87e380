"""Functions of one operand. Those that need floats turn integers into float32."""

from numpy.typing import DTypeLike

from tentacl._core.native import call
from tentacl._core.types import (
    DeviceLike,
    Operand,
    Out,
    Result,
)


def abs(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return the absolute value, or the modulus of complex64.

    >>> tc.abs([-1, 2])
    array([1, 2])
    """
    return call("abs", (x,), out, device)


def negative(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return -x.

    >>> tc.negative([-1, 2])
    array([ 1, -2])
    """
    return call("negative", (x,), out, device)


def sign(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return -1, 0 or 1. NaN stays.

    >>> tc.sign([-3.0, 0.0, 2.0])
    array([-1.,  0.,  1.])
    """
    return call("sign", (x,), out, device)


def reciprocal(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return 1 / x; for integers, truncated.

    >>> tc.reciprocal([2.0, 4.0])
    array([0.5 , 0.25])
    """
    return call("reciprocal", (x,), out, device)


def exp(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return e to the power of x.

    >>> tc.exp([0.0])
    array([1.])
    """
    return call("exp", (x,), out, device)


def log(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return the natural logarithm.

    >>> tc.log([1.0])
    array([0.])
    """
    return call("log", (x,), out, device)


def sin(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return the sine of an angle in radians.

    >>> tc.sin([0.0])
    array([0.])
    """
    return call("sin", (x,), out, device)


def cos(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return the cosine of an angle in radians.

    >>> tc.cos([0.0])
    array([1.])
    """
    return call("cos", (x,), out, device)


def erf(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return the error function.

    >>> tc.erf([0.0, 9.0])
    array([0., 1.])
    """
    return call("erf", (x,), out, device)


def rsqrt(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return 1 / sqrt(x).

    >>> tc.rsqrt([4.0])
    array([0.5])
    """
    return call("rsqrt", (x,), out, device)


def floor(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Round down.

    >>> tc.floor([-1.5, 1.5])
    array([-2.,  1.])
    """
    return call("floor", (x,), out, device)


def ceil(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Round up.

    >>> tc.ceil([-1.5, 1.5])
    array([-1.,  2.])
    """
    return call("ceil", (x,), out, device)


def isnan(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Say which elements are NaN.

    >>> tc.isnan([np.nan, 1])
    array([ True, False])
    """
    return call("isnan", (x,), out, device)


def isinf(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Say which elements are infinite.

    >>> tc.isinf([-np.inf, 1])
    array([ True, False])
    """
    return call("isinf", (x,), out, device)


def round(x: Operand, decimals: int = 0, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Round to the nearest, with ties to even.

    >>> tc.round([0.5, 1.5, 2.6])
    array([0., 2., 3.])
    """
    return call("round", (x,), out, device, {"decimals": decimals})


def astype(x: Operand, dtype: DTypeLike, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Convert to another dtype. Floats saturate to integers, and NaN gives 0.

    >>> tc.astype([-1.0, 2.9, 300.0], "uint8")
    array([  0,   2, 255], dtype=uint8)
    """
    return call("astype", (x,), out, device, {"dtype": dtype})
