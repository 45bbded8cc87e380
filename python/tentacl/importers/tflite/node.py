"""One operator in a replay, as the function that implements it sees it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from numpy.lib.array_utils import normalize_axis_index

from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.replay import Replay
from tentacl.importers.tflite.quantization import dequantized, quantized
from tentacl.importers.tflite.structure import Operator, Tensor
from tentacl.importers.tflite.variables import Handle
from tentacl.ops.activation import Activation, activate
from tentacl.ops.logic import clip
from tentacl.ops.quantized import QTensor

if TYPE_CHECKING:
    from tentacl.importers.tflite.interpreter import Interpreter

# What a tensor holds. None is the result of an operator that could not be replayed.
type Content = Value | Handle | None
# Each function returns a result, or a sequence of them; see quantization.stored.
type Table = dict[str, Callable[[Node], Any]]

# By the schema's ActivationFunctionType.
_ACTIVATIONS: tuple[Activation | str | None, ...] = (
    None,
    "relu",
    Activation("clip", low=-1, high=1),
    "relu6",
    "tanh",
)
_INTEGER_BOUNDS = {1: (0, None), 2: (-1, 1), 3: (0, 6)}


class Node:
    def __init__(
        self, interpreter: "Interpreter", operator: Operator, inputs: Sequence[Content]
    ) -> None:
        self.interpreter: Interpreter = interpreter
        self.replay: Replay = interpreter.replay
        self.operator: Operator = operator
        self.inputs: Sequence[Content] = inputs
        self.options = dict(operator.options)
        self.used_options: set[str] = set()

    def option(self, name: str, default: Any = 0) -> Any:
        """Return an option. One that is set, and that nothing asks for, is refused."""
        self.used_options.add(name)
        return self.options.get(name, default)

    def has(self, i: int) -> bool:
        return i < len(self.inputs) and self.operator.inputs[i] is not None

    def tensor(self, i: int) -> Tensor:
        tensor = self.operator.inputs[i] if self.has(i) else None
        if tensor is None:
            raise ValueError(f"input {i} is missing")
        return tensor

    @property
    def output(self) -> Tensor:
        return self.operator.outputs[0]

    def raw(self, i: int = 0) -> Value:
        """Return an input as it is stored."""
        name, value = self.tensor(i).name, self.inputs[i]
        if not isinstance(value, Value):
            raise TypeError(f"input {name!r} is a resource")
        return value

    def real(self, i: int = 0) -> Value:
        """Return the numbers that an input stands for."""
        if self.tensor(i).is_quantized:
            return self.scaled(i)
        if self.output.is_quantized and self.tensor(i).dtype.kind in "iu":
            raise UnsupportedError("its output has a scale, so its inputs must have one")
        return self.raw(i)

    def scaled(self, i: int) -> Value:
        """As `real`, but for the wide integers of a bias too."""
        key, known = (self.raw(i), self.tensor(i)), self.interpreter.dequantized
        if key[0].constant is None:
            return dequantized(self.replay, *key)
        if key not in known:
            known[key] = dequantized(self.replay, *key)
        return known[key]

    def weight(self, i: int) -> Value:
        """As `scaled`, for an operator on floats. Old converters labelled its int8 as uint8."""
        tensor = self.tensor(i)
        if tensor.dtype != "uint8" or tensor.quantization is None:
            return self.scaled(i)
        signed = replace(tensor, quantization=tensor.quantization._replace(zero_point=0))
        return dequantized(self.replay, self.raw(i).astype("int8"), signed)

    def quantized(self, i: int = 0) -> QTensor:
        return quantized(self.raw(i), self.tensor(i))

    def is_quantized(self, *inputs: int) -> bool:
        """Whether these inputs and the output are, so that an integer operator can run."""
        return self.output.is_quantized and all(self.tensor(i).is_quantized for i in inputs)

    @property
    def out_quant(self) -> tuple[Any, Any, Any]:
        assert self.output.quantization is not None
        return (*self.output.quantization[:2], self.output.dtype)

    def zero(self, i: int = 0) -> Any:
        """Return the stored value that stands for 0."""
        tensor = self.tensor(i)
        return self.quantized(i).zero_point if tensor.is_quantized else tensor.dtype.type(0).item()

    def sizes(self, i: int) -> list[Any]:
        """Return the elements of a small input, as numbers and Dims."""
        sizes: list[Any] = self.replay.sizes(self.raw(i).reshape(-1))
        return sizes

    def known(self, i: int, what: str) -> list[Any]:
        return list(self.replay.known(self.raw(i), what).ravel().tolist())

    def axis(self, i: int, rank: int) -> int:
        (axis,) = self.known(i, "the axis")
        return normalize_axis_index(axis, rank)

    @property
    def activation(self) -> Activation | str | None:
        code: int = self.option("fused_activation_function")
        if not 0 <= code < len(_ACTIVATIONS):
            raise UnsupportedError(f"fused activation {code} is not implemented")
        return _ACTIVATIONS[code]

    def activated(self, y: Any) -> Any:
        """Apply the fused activation as an operator of its own, which the passes fuse again."""
        if self.activation is None:
            return y
        if isinstance(y, QTensor):
            return activate(y, self.activation, out_quant=self.out_quant)
        bounds = _INTEGER_BOUNDS.get(self.option("fused_activation_function"))
        return clip(y, *bounds) if bounds and y.dtype.kind in "iu" else activate(y, self.activation)
