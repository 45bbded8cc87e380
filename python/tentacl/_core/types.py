"""The types of the arguments that many functions share."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from numpy.typing import ArrayLike, DTypeLike, NDArray

from tentacl._core.native import Device, Tensor


class Dispatcher(Protocol):
    """An operand that takes over any call that it is in."""

    def __tentacl_call__(
        self,
        name: str,
        operands: "tuple[Operand, ...]",
        out: "Out",
        device: "DeviceLike",
        parameters: dict[str, Any],
    ) -> Any: ...


type Operand = Tensor | Dispatcher | ArrayLike
type Out = Tensor | Dispatcher | NDArray[Any] | None
# (scale, zero point), or those and a dtype.
type OutQuant = tuple[Operand, Operand] | tuple[Operand, Operand, DTypeLike] | None
type Axes = int | Sequence[int] | None
# A network's value if any operand is one; else a Tensor if any is one; else an array.
type Result = Any
type DeviceLike = Device | str | None
type Shape = int | Sequence[int]
type Pair = int | Sequence[int]
type Padding = int | Sequence[int | Sequence[int]] | Literal["valid", "same"]
type Layout = Literal["NHWC", "NCHW", "NWC", "NCW", "NDHWC", "NCDHW"]
