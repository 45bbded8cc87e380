"""The table of operators.

Each is a function of a Call and the node's inputs. Its keyword parameters are the attributes that
it implements; a node with any other is refused. It may return NotImplemented to leave a node to the
body that the standard defines.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.onnx.ir import Graph
from tentacl.importers.replay import Replay

OPERATORS: dict[str, Callable[..., Any]] = {}
_ATTRIBUTE_READERS: dict[Callable[..., Any], Callable[..., Any] | None] = {}


@dataclass(frozen=True)
class Call:
    replay: Replay
    opset: int
    outputs: Sequence[str]
    # Replays a subgraph, which sees the values around it.
    run: Callable[[Graph, Sequence[Any]], list[Any]]

    def wants(self, output: int) -> bool:
        return output < len(self.outputs) and bool(self.outputs[output])

    def sizes(self, given: Any) -> list[Any]:
        """Return a tensor of sizes, or the attribute that it once was, as numbers and Dims."""
        if not isinstance(given, Value):
            return list(given)
        return list(self.replay.sizes(given if given.ndim == 1 else given.reshape(-1)))

    def size(self, given: Any) -> Any:
        (size,) = self.sizes(given) if isinstance(given, Value) else [given]
        return size

    def axes(self, given: Any, rank: int) -> list[int]:
        """The same for axes, which are counted from the start."""
        if isinstance(given, Value):
            given = np.ravel(self.replay.known(given, "the axes")).tolist()
        return [normalize_axis_index(axis, rank) for axis in given]


def _keywords(function: Callable[..., Any]) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}


def operator[F: Callable[..., Any]](
    *names: str, attributes: Callable[..., Any] | None = None
) -> Callable[[F], F]:
    """The operator passes the attributes that it does not name to the function `attributes`."""

    def register(function: F) -> F:
        OPERATORS.update(dict.fromkeys(names, function))
        _ATTRIBUTE_READERS[function] = attributes
        return function

    return register


@cache
def attributes_of(function: Callable[..., Any]) -> set[str]:
    other = _ATTRIBUTE_READERS.get(function)
    return _keywords(function) | (attributes_of(other) if other else set())


def choose(attribute: str, value: Any, *implemented: Any) -> None:
    if value not in implemented:
        raise UnsupportedError(f"{attribute}={value!r} is not implemented")


def padded(operands: Sequence[Any], count: int) -> list[Any]:
    """Return optional inputs, with None for those that are left off the end."""
    return [*operands, *[None] * (count - len(operands))]


def widened(x: Value) -> Any:
    """Return 16-bit floats as float32, for formulas that must round only once."""
    return x.astype("float32") if x.dtype.name in ("float16", "bfloat16") else x


def like(x: Value, result: Value) -> Value:
    return result if result.dtype == x.dtype else result.astype(x.dtype)
