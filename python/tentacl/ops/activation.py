"""Activations, alone or fused into another operator."""

from typing import Any, TypeAlias

from tentacl._core.native import Operator, TensorInfo, call
from tentacl._core.types import DeviceLike, Operand, Out, Result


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


ActivationLike: TypeAlias = Activation | str | None


def activate(
    x: Operand, activation: ActivationLike, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Apply any activation.

    >>> tc.activate(np.float32([-1, 3, 7]), "relu6")
    array([0., 3., 6.], dtype=float32)
    """
    return call("activate", (x,), out, device, {"activation": activation})


def relu(x: Operand, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Replace negative values with zero. NaN stays.

    >>> tc.relu([-1.0, 2.0])
    array([0., 2.])
    """
    return call("relu", (x,), out, device)
