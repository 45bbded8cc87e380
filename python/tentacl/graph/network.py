"""Building a network by hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tentacl._core.dims import Dim, Size, differ
from tentacl._core.native import Tensor, TensorInfo, borrow_array, to_tensor
from tentacl._core.types import Operand
from tentacl.graph.executable import Executable
from tentacl.graph.graph import Graph
from tentacl.graph.model import Model
from tentacl.graph.passes import Precision
from tentacl.graph.placement import DevicesLike
from tentacl.graph.trees import flatten
from tentacl.graph.value import Value
from tentacl.ops.quantized import QTensor

DeclaredShape = Sequence[int | str | None]


class Network:
    """A graph of operators. Declare its inputs, apply tentacl's functions, and name its outputs.

    >>> net = tc.Network()
    >>> x = net.input("x", (None, 2))
    >>> net.output("y", tc.relu(x @ np.float32([[1], [-1]])))
    >>> net.compile(device="cpu")(np.float32([[3, 1], [1, 3]]))
    array([[2.],
           [0.]], dtype=float32)
    """

    def __init__(self, _graph: Graph | None = None, /) -> None:
        self._graph = _graph or Graph()
        self._inputs: dict[str, Value] = {}
        self._outputs: dict[str, Value | QTensor] = {}
        self._dims: dict[str, Dim] = {}
        self._initial_states: dict[Value, Tensor] = {}
        self._next_states: dict[Value, Value] = {}

    def input(self, name: str, shape: DeclaredShape, dtype: DTypeLike = "float32") -> Value:
        """Declare an input. A size is dynamic if it is None, or a name that inputs may share."""
        _check_name("input", name, self._inputs)
        self._inputs[name] = value = self._declared(shape, dtype)
        return value

    def constant(self, data: Operand, *, copy: bool = True) -> Value:
        """Return data as a value. With copy=False the array is borrowed, and must not change.

        An array or a Tensor that is passed straight to an operator is copied in the same way.
        """
        if copy:
            return self._graph.copy_of(data, "constant")
        tensor = data if isinstance(data, Tensor) else borrow_array(data)
        return self._graph.constant(tensor.numpy(copy=False))

    def state(self, initial: Operand, shape: DeclaredShape | None = None) -> Value:
        """Declare a value that lasts from one run to the next; see `update`.

        It starts as a copy of `initial`. Give a `shape` with dynamic sizes if it is to grow.
        """
        start = to_tensor(initial, None, "cpu")
        value = self._declared(start.shape if shape is None else shape, start.dtype)
        _check_fit("state: the initial value", start, value)
        self._initial_states[value], self._next_states[value] = start, value
        return value

    def update(self, state: Value, value: Operand) -> None:
        """Say what a state is in the next run. In this one it stays as it was."""
        if not isinstance(state, Value) or state not in self._next_states:
            raise ValueError(f"update: {state!r} is not from this network's state()")
        following = self._graph.value_of(value, "update")
        _check_fit("update: the value", following, state)
        self._next_states[state] = following

    def output(self, name: str, value: Operand | Dim) -> None:
        """Declare an output, which may be a QTensor or a dynamic size."""
        _check_name("output", name, self._outputs)
        if isinstance(value, Dim):
            value = self.constant(np.zeros((), "int64" if value.integral else "float32")) + value
        if isinstance(value, QTensor):
            for field in filter(is_data, vars(value).values()):
                self._graph.value_of(field, "output")
            self._outputs[name] = value
        else:
            self._outputs[name] = self._graph.value_of(value, "output")

    def compile(
        self, device: DevicesLike = None, precision: Precision = "float32", *, tune: bool = False
    ) -> Model:
        """Optimise the network as it now stands.

        `device` may be a list: a node that one device cannot run goes to the next. With `tune`, an
        OpenCL device times its kernels for each shape that it has not been tuned for.
        """
        if not self._outputs:
            raise ValueError("compile: the network has no output; declare one with output()")
        leaves: list[Any] = []
        structure = flatten(self._outputs, is_data, leaves)
        outputs = [x if type(x) is Value else self._graph.copy_of(x, "output") for x in leaves]
        executable = Executable(
            self._graph,
            self._inputs,
            outputs,
            structure,
            self._next_states,
            device,
            precision,
            tune,
        )
        states = executable.placed(self._initial_states.values())
        executable.bind_if_static(states)
        return Model(executable, states)

    def _declared(self, shape: DeclaredShape, dtype: DTypeLike) -> Value:
        sizes = [shape] if isinstance(shape, int) else list(shape)
        info = TensorInfo([1 if x is None or isinstance(x, str) else x for x in sizes], dtype)

        def size_of(given: int | str | None, fixed: int) -> Size:
            if isinstance(given, str):
                return self._dims.setdefault(given, Dim(given))
            return Dim("None") if given is None else fixed

        return Value(self._graph, tuple(map(size_of, sizes, info.shape)), info.dtype)


def is_data(item: object) -> bool:
    """Other libraries' tensors count too. NumPy's scalars are as Python's."""
    kind = type(item)
    return hasattr(kind, "__dlpack__") or (
        hasattr(kind, "__array__") and not isinstance(item, np.generic)
    )


def _check_name(role: str, name: object, taken: dict[str, Any]) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{role}: the name is {name!r}, but must be a string")
    if name in taken:
        raise ValueError(f"{role}: the network already has one named {name!r}")


def _check_fit(what: str, given: Value | Tensor, state: Value) -> None:
    problem = f"{what} is {given.dtype} {given.shape}, but the state is {state.dtype} {state.shape}"
    if given.dtype != state.dtype:
        raise TypeError(problem)
    if given.ndim != state.ndim or any(map(differ, given.shape, state.shape)):
        raise ValueError(problem)
