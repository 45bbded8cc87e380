"""What a model takes and gives, and the checks of a caller's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tentacl._core.dims import Dim, Sizes
from tentacl._core.native import Tensor, as_array, well_stored
from tentacl.graph.value import Value


class Port(NamedTuple):
    """An input or an output of a model. A dynamic size is None."""

    name: str
    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]


def port_of(name: str, value: Value) -> Port:
    shape = tuple(None if isinstance(size, Dim) else size for size in value.shape)
    return Port(name, shape, value.dtype)


def matched_sizes(values: Sequence[Value], arrays: Sequence[Any]) -> Sizes | int:
    """Return the sizes that arrays give to the values' Dims, or the position of a misfit."""
    sizes = Sizes()
    for position, (value, array) in enumerate(zip(values, arrays, strict=True)):
        if value.ndim != array.ndim:
            return position
        for wanted, size in zip(value.shape, array.shape, strict=True):
            if size != (sizes.setdefault(wanted, size) if isinstance(wanted, Dim) else wanted):
                return position
    return sizes


class Inputs:
    """A model's inputs, by name. Each error lists them."""

    def __init__(self, values: Mapping[str, Value]) -> None:
        self.values, self._names = values, tuple(values)

    def __str__(self) -> str:
        listed = ", ".join(f"{name!r}: {x.dtype} {x.shape}" for name, x in self.values.items())
        return f"the model takes {listed or 'no inputs'}"

    def in_order(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        if not args and tuple(kwargs) == self._names:
            return tuple(kwargs.values())
        if len(args) == 1 and not kwargs and isinstance(args[0], dict):
            return self.in_order((), args[0])
        if len(args) == len(self.values) and not kwargs:
            return tuple(args)
        if len(args) > len(self.values):
            raise TypeError(f"got {len(args)} inputs, but {self}")
        rest = list(self.values)[len(args) :]
        for name in kwargs:
            if name not in rest:
                problem = "is given twice" if name in self.values else "is unknown"
                raise ValueError(f"input {name!r} {problem}; {self}")
        if missing := [name for name in rest if name not in kwargs]:
            raise ValueError(f"input {missing[0]!r} is missing; {self}")
        return (*args, *[kwargs[name] for name in rest])

    def converted(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """Return Tensors, and arrays that kernels can read. Python's numbers take their dtype."""
        return tuple(map(self._converted, self.values, inputs))

    def _converted(self, name: str, given: Any) -> Any:
        if isinstance(given, Tensor):
            return given
        array, dtype = as_array(given, f"input {name!r}"), self.values[name].dtype
        kinds = "biu" if dtype.kind in "iu" else "b" if dtype.kind == "b" else "biuf"
        suits = array.dtype.kind in kinds or array.size == 0
        if isinstance(given, int | float | list | tuple) and suits:
            return np.asarray(given, dtype)
        self._check_dtype(name, array.dtype.newbyteorder("="))
        return array if array.dtype.isnative and array.flags.aligned else well_stored(array)

    def _check_dtype(self, name: str, dtype: np.dtype[Any]) -> None:
        wanted = self.values[name].dtype
        narrows = dtype == np.float64 and wanted.name in ("float32", "float16", "bfloat16")
        if dtype != wanted and not narrows:
            raise TypeError(f"input {name!r} is {dtype}, but {self}")

    def sizes(self, inputs: Sequence[Any]) -> Sizes:
        """Return the dynamic sizes of converted inputs, or raise if they do not fit."""
        for name, array in zip(self.values, inputs, strict=True):
            self._check_dtype(name, array.dtype)
        sizes = matched_sizes(list(self.values.values()), inputs)
        if isinstance(sizes, int):
            name = list(self.values)[sizes]
            raise ValueError(f"input {name!r} has shape {inputs[sizes].shape}, but {self}")
        return sizes


def made_up(rng: "np.random.Generator", shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    if dtype.kind in "iu" and dtype.itemsize == 1:
        return rng.integers(0, 256, shape, np.uint8).astype(dtype)
    # Wider integers are mostly indices, masks and sizes, for all of which 1 is valid.
    return np.ones(shape, dtype) if dtype.kind in "biu" else rng.random(shape).astype(dtype)
