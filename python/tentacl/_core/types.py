"""The types of the arguments that many functions share."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike, NDArray

from tentacl._core.native import Device, Tensor

Operand: TypeAlias = Tensor | ArrayLike
Out: TypeAlias = Tensor | NDArray[Any] | None
# A Tensor if any operand is one, else an array.
Result: TypeAlias = Any
DeviceLike: TypeAlias = Device | str | None
Shape: TypeAlias = int | Sequence[int]
Pair: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Sequence[int | Sequence[int]] | Literal["valid", "same"]
Layout: TypeAlias = Literal["NHWC", "NCHW"]
