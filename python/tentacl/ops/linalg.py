"""Matrix products."""

from tentacl._core.native import call
from tentacl._core.types import DeviceLike, Operand, Out, Result
from tentacl.ops.activation import ActivationLike


def matmul(a: Operand, b: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return a @ b, as NumPy does. Transposed and broadcast views are read in place.

    >>> tc.matmul([[1.0, 2.0]], [[3.0], [4.0]])
    array([[11.]])
    """
    return call("matmul", (a, b), out, device)


def linear(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    activation: ActivationLike = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return activation(x @ weight.T + bias), with weight shaped (outputs, inputs).

    >>> tc.linear([1.0, 2.0], [[1.0, 1.0], [-1.0, -1.0]], [0.5, 0.5], activation="relu")
    array([3.5, 0. ])
    """
    operands = (x, weight) if bias is None else (x, weight, bias)
    return call("linear", operands, out, device, {"activation": activation})
