"""Activations, alone or fused into another operator."""

from typing import Any, Literal

from tentacl._core.native import Operator, TensorInfo, call
from tentacl._core.types import DeviceLike, Operand, Out, OutQuant, Result


class Activation(tuple[Any, ...]):
    """An activation with parameters, for `activation=`.

    >>> tc.activate(np.float32([-2, 2]), tc.Activation("leaky_relu", slope=0.25))
    array([-0.5,  2. ], dtype=float32)
    """

    __slots__ = ()

    def __new__(cls, name: str, **parameters: float | str) -> "Activation":
        items = [item for pair in sorted(parameters.items()) for item in pair]
        self = super().__new__(cls, (name, *items))
        Operator.validate("activate", [TensorInfo(())], activation=self)
        return self

    @property
    def name(self) -> str:
        return str(self[0])

    @property
    def parameters(self) -> dict[str, float | str]:
        return dict(zip(self[1::2], self[2::2], strict=True))

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, float | str]]:
        return (self.name,), self.parameters

    def __repr__(self) -> str:
        parameters = "".join(f", {key}={value!r}" for key, value in self.parameters.items())
        return f"Activation({self.name!r}{parameters})"


type ActivationLike = Activation | str | None


def activate(
    x: Operand,
    activation: ActivationLike,
    *,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Apply any activation.

    >>> tc.activate(np.float32([-1, 3, 7]), "relu6")
    array([0., 3., 6.], dtype=float32)
    """
    return call("activate", (x,), out, device, {"activation": activation, "out_quant": out_quant})


def relu(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Replace negative values with zero. NaN stays.

    >>> tc.relu([-1.0, 2.0])
    array([0., 2.])
    """
    return call("relu", (x,), out, device, {"out_quant": out_quant})


def relu6(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Clip to [0, 6].

    >>> tc.relu6([-1.0, 7.0])
    array([0., 6.])
    """
    return call("relu6", (x,), out, device, {"out_quant": out_quant})


def leaky_relu(
    x: Operand,
    negative_slope: float = 0.01,
    *,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Multiply negative values by a slope.

    >>> tc.leaky_relu([-1.0, 2.0])
    array([-0.01,  2.  ])
    """
    return call("leaky_relu", (x,), out, device, {"slope": negative_slope, "out_quant": out_quant})


def elu(
    x: Operand,
    alpha: float = 1.0,
    *,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Replace negative values with alpha (exp(x) - 1).

    >>> tc.elu([-99.0, 2.0])
    array([-1.,  2.])
    """
    return call("elu", (x,), out, device, {"alpha": alpha, "out_quant": out_quant})


def sigmoid(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return 1 / (1 + exp(-x)).

    >>> tc.sigmoid([0.0])
    array([0.5])
    """
    return call("sigmoid", (x,), out, device, {"out_quant": out_quant})


def tanh(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return the hyperbolic tangent.

    >>> tc.tanh([0.0, 99.0])
    array([0., 1.])
    """
    return call("tanh", (x,), out, device, {"out_quant": out_quant})


def softplus(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return log(1 + exp(x)), with no overflow.

    >>> tc.softplus([1000.0])
    array([1000.])
    """
    return call("softplus", (x,), out, device, {"out_quant": out_quant})


def silu(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return x sigmoid(x).

    >>> tc.silu([0.0, 99.0])
    array([ 0., 99.])
    """
    return call("silu", (x,), out, device, {"out_quant": out_quant})


def hardsigmoid(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return clip(x + 3, 0, 6) / 6.

    >>> tc.hardsigmoid([-4.0, 0.0])
    array([0. , 0.5])
    """
    return call("hardsigmoid", (x,), out, device, {"out_quant": out_quant})


def hardswish(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return x hardsigmoid(x).

    >>> tc.hardswish([0.0, 4.0])
    array([0., 4.])
    """
    return call("hardswish", (x,), out, device, {"out_quant": out_quant})


def gelu(
    x: Operand,
    approximate: Literal["none", "tanh"] = "none",
    *,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return x times the normal distribution function at x, or its tanh form.

    >>> tc.gelu([0.0, 9.0])
    array([0., 9.])
    """
    return call("gelu", (x,), out, device, {"approximate": approximate, "out_quant": out_quant})


def sqrt(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return the square root.

    >>> tc.sqrt([4.0])
    array([2.])
    """
    return call("sqrt", (x,), out, device, {"out_quant": out_quant})


def square(
    x: Operand, *, out_quant: OutQuant = None, out: Out = None, device: DeviceLike = None
) -> Result:
    """Return x * x.

    >>> tc.square([-3])
    array([9])
    """
    return call("square", (x,), out, device, {"out_quant": out_quant})
