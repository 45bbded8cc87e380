"""The types of the arguments that many functions share."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias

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


Operand: TypeAlias = Tensor | Dispatcher | ArrayLike
Out: TypeAlias = Tensor | Dispatcher | NDArray[Any] | None
# (scale, zero point), or those and a dtype.
OutQuant: TypeAlias = tuple[Operand, Operand] | tuple[Operand, Operand, DTypeLike] | None
Axes: TypeAlias = int | Sequence[int] | None
# A network's value if any operand is one; else a Tensor if any is one; else an array.
Result: TypeAlias = Any
DeviceLike: TypeAlias = Device | str | None
Shape: TypeAlias = int | Sequence[int]
Pair: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Sequence[int | Sequence[int]] | Literal["valid", "same"]
Layout: TypeAlias = Literal["NHWC", "NCHW", "NWC", "NCW", "NDHWC", "NCDHW"]
