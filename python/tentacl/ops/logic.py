"""Comparisons, logical and bitwise operators, and choosing between values."""

import numpy as np

from tentacl._core.native import call, compare
from tentacl._core.types import (
    DeviceLike,
    Operand,
    Out,
    Result,
)
from tentacl.ops.operands import call_named


def equal(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a == b.

    >>> tc.equal([1, 2, 3], 2)
    array([False,  True, False])
    """
    return compare("equal", a, b, out, device)


def not_equal(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a != b.

    >>> tc.not_equal([1, 2, 3], 2)
    array([ True, False,  True])
    """
    return compare("not_equal", a, b, out, device)


def less(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a < b.

    >>> tc.less([1, 2, 3], 2)
    array([ True, False, False])
    """
    return compare("less", a, b, out, device)


def less_equal(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a <= b.

    >>> tc.less_equal([1, 2, 3], 2)
    array([ True,  True, False])
    """
    return compare("less_equal", a, b, out, device)


def greater(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a > b.

    >>> tc.greater([1, 2, 3], 2)
    array([False, False,  True])
    """
    return compare("greater", a, b, out, device)


def greater_equal(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a >= b.

    >>> tc.greater_equal([1, 2, 3], 2)
    array([False,  True,  True])
    """
    return compare("greater_equal", a, b, out, device)


def logical_and(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Say where both are not zero.

    >>> tc.logical_and([0, 6], 2)
    array([False,  True])
    """
    return call("logical_and", (a, b), out, device)


def logical_or(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Say where either is not zero.

    >>> tc.logical_or([0, 6], 2)
    array([ True,  True])
    """
    return call("logical_or", (a, b), out, device)


def logical_xor(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Say where exactly one is not zero.

    >>> tc.logical_xor([0, 6], 2)
    array([ True, False])
    """
    return call("logical_xor", (a, b), out, device)


def bitwise_and(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a & b.

    >>> tc.bitwise_and([0, 6], 2)
    array([0, 2])
    """
    return call("bitwise_and", (a, b), out, device)


def bitwise_or(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a | b.

    >>> tc.bitwise_or([0, 6], 2)
    array([2, 6])
    """
    return call("bitwise_or", (a, b), out, device)


def bitwise_xor(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a ^ b.

    >>> tc.bitwise_xor([0, 6], 2)
    array([2, 4])
    """
    return call("bitwise_xor", (a, b), out, device)


def left_shift(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a << b.

    >>> tc.left_shift([0, 6], 2)
    array([ 0, 24])
    """
    return call("left_shift", (a, b), out, device)


def right_shift(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a >> b.

    >>> tc.right_shift([0, 6], 2)
    array([0, 1])
    """
    return call("right_shift", (a, b), out, device)


def logical_not(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Say where x is zero.

    >>> tc.logical_not([0, 6])
    array([ True, False])
    """
    return call("logical_not", (x,), out, device)


def bitwise_not(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return ~x.

    >>> tc.bitwise_not([0, 6])
    array([-1, -7])
    """
    return call("bitwise_not", (x,), out, device)


invert = bitwise_not


def where(
    condition: Operand, a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Take from a where the condition holds, and from b elsewhere.

    >>> tc.where([True, False], 1, [7, 8])
    array([1, 8])
    """
    return call("where", (condition, a, b), out, device)


def clip(
    x: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Limit the values to [min, max]; None is no limit.

    >>> tc.clip([1, 5, 9], 2, 8)
    array([2, 5, 8])
    """
    try:
        return call_named("clip", {"x": x, "min": min, "max": max}, out, device, {})
    except OverflowError:  # As in NumPy, a limit beyond an integer dtype's range is no limit.
        limits = np.iinfo(getattr(x, "dtype", int))
        low = None if isinstance(min, int) and min < limits.min else min
        high = None if isinstance(max, int) and max > limits.max else max
        return call_named("clip", {"x": x, "min": low, "max": high}, out, device, {})
