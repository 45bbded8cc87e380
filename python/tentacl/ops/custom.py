"""Operators of the user's own: OpenCL code through pyopencl, and its mirror in NumPy."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from tentacl._core import native
from tentacl._core.imports import importing
from tentacl._core.native import Device, Tensor, TensorInfo
from tentacl._core.types import DeviceLike, Operand, Out, Result

Function = Callable[..., Any]


def _plain(value: object) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a parameter is {value!r}, but must be numbers, strings or lists of them")
    return value.tolist()


_encode = json.JSONEncoder(default=_plain, sort_keys=True).encode


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


class CustomOperator:
    """What `register_operator` returns. It is called as tentacl's own functions are."""

    def __init__(
        self,
        name: str,
        mirror: Function,
        infer: Function | None = None,
        source: str | None = None,
        launch: Function | None = None,
        registration: str | None = None,
    ) -> None:
        if source is not None and launch is None:
            raise TypeError("register_operator: source needs a launch function to run it")
        for function in (mirror, infer or mirror, launch or mirror):
            if not callable(function):
                raise TypeError(f"register_operator: got {function!r} in place of a function")
        self.name, self.host_only = name, launch is None
        self._mirror, self._infer, self._source, self._launch = mirror, infer, source, launch
        self.registration = registration or os.urandom(8).hex()
        self.has_shape_rule = infer is not None
        self._kernels: dict[Device, SimpleNamespace] = {}
        self._launching = threading.RLock()  # Setting a kernel's arguments is a race.
        native.register_custom(name, self)

    def __call__(
        self, *operands: Operand, out: Out = None, device: DeviceLike = None, **parameters: Any
    ) -> Result:
        return self.apply(operands, parameters, out, device)

    def apply(
        self,
        operands: Sequence[Operand],
        parameters: dict[str, Any],
        out: Out = None,
        device: DeviceLike = None,
    ) -> Result:
        """The same, for parameters that may have any names."""
        native.find_custom(self.name).expect(self.registration)
        # NumPy's reductions give scalars where tentacl's give arrays.
        given = tuple([np.asarray(x) if isinstance(x, np.generic) else x for x in operands])
        return native.call(f"custom:{self.name}", given, out, device, {"json": _encode(parameters)})

    def __reduce__(self) -> tuple[Any, ...]:
        functions = self._mirror, self._infer, self._source, self._launch
        return _received, (self.name, self.registration, functions)

    def __copy__(self) -> "CustomOperator":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "CustomOperator":
        return self

    def __repr__(self) -> str:
        return f"<CustomOperator {self.name}>"

    # The core calls these.

    def expect(self, registration: str) -> None:
        if registration != self.registration:
            raise ValueError(
                f"{self.name}: another operator has since been registered with this name; use that "
                "one, and compile or load its models again"
            )

    def define(self, infos: list[TensorInfo], parameters: str) -> tuple[TensorInfo, ...]:
        given = self._infer(*infos, **json.loads(parameters)) if self._infer else infos[:1]
        if not _as_tuple(given):
            raise ValueError(f"{self.name}: it has no result; give it an operand, or infer=")
        return _as_tuple(given)

    def run(self, sources: list[Tensor], results: list[Tensor], parameters: str) -> None:
        run = self._run_mirror if results[0].device == "cpu" else self._run_kernels
        run(sources, results, json.loads(parameters))

    def _run_mirror(self, sources: list[Tensor], results: list[Tensor], parameters: Any) -> None:
        # Copies, because the mirror may change or keep its arguments.
        made = _as_tuple(self._mirror(*[x.numpy() for x in sources], **parameters))
        shapes, expected = [np.shape(x) for x in made], [x.shape for x in results]
        if shapes != expected:
            raise ValueError(
                f"{self.name}: the mirror returned the shapes {shapes}, but {expected} were "
                "inferred; pass infer= to register_operator"
            )
        for array, result in zip(map(np.asarray, made), results, strict=True):
            if not np.can_cast(array.dtype, result.dtype, "same_kind"):
                raise TypeError(
                    f"{self.name}: the mirror returned {array.dtype}, but {result.dtype} was "
                    "inferred; pass infer= to register_operator"
                )
            result[...] = array

    def _run_kernels(self, sources: list[Tensor], results: list[Tensor], parameters: Any) -> None:
        with importing:
            from tentacl._core.opencl_sharing import array_of, kernels_of, queue_of, starts_buffer

        assert self._launch is not None
        device = results[0].device
        # A kernel's pointer is the start of a buffer, and a tensor may lie further into one.
        inputs = [x if starts_buffer(x) else x.copy() for x in sources]
        outputs = [
            x if starts_buffer(x) else native.empty(x.shape, x.dtype, device) for x in results
        ]
        arrays = [array_of(x, for_good=False) for x in inputs + outputs]
        with self._launching:
            if device not in self._kernels:
                self._kernels[device] = kernels_of(self._source, device)
            made = self._launch(self._kernels[device], queue_of(device), *arrays, **parameters)
        for array in filter(native.is_pyopencl_array, _as_tuple(made)):
            if not any(array is x for x in arrays[len(inputs) :]):
                raise TypeError(f"{self.name}: launch returned an array, but must fill the results")
        for output, result in zip(outputs, results, strict=True):
            if output is not result:
                result[...] = output


def _received(name: str, registration: str, functions: tuple[Any, Any, Any, Any]) -> Any:
    """One that arrives with every task is registered once."""
    known = native.find_custom(name)
    if known and known.registration == registration:
        return known
    return CustomOperator(name, *functions, registration)


def register_operator(
    name: str,
    mirror: Function,
    *,
    infer: Function | None = None,
    source: str | None = None,
    launch: Function | None = None,
) -> CustomOperator:
    """Add an operator, for eager calls, for networks, and for model files that use its name.

    Each function gets the call's keyword parameters too:

    - `mirror(*arrays)` returns the result, or a tuple, with NumPy. The CPU runs it.
    - `infer(*infos)` returns the TensorInfo of each result; by default, that of the first operand.
    - `launch(kernels, queue, *operands, *results)` queues the work on OpenCL. `kernels` has those
      of `source` as attributes, and the others are pyopencl Arrays in C order.

    >>> cube = tc.register_operator("cube", lambda x, plus=0: x**3 + plus)
    >>> cube(np.float32([1, 2]), plus=1)
    array([2., 9.], dtype=float32)
    """
    return CustomOperator(name, mirror, infer, source, launch)
