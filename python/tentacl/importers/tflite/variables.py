"""What lasts from run to run: resource variables, and tensors that operators update in place."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tentacl._core.dims import differ
from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.replay import Replay
from tentacl.importers.tflite.structure import File, Operator, Subgraph, Tensor


class Handle(NamedTuple):
    """The value of a resource tensor."""

    container: str
    name: str


type Variable = Handle | Tensor


def handle_of(operator: Operator) -> Handle:
    return Handle(operator.options.get("container", ""), operator.options.get("shared_name", ""))


def _handles(subgraph: Subgraph) -> dict[Tensor | None, Handle]:
    return {
        tensor: handle_of(operator)
        for operator in subgraph.operators
        if operator.kind == "VAR_HANDLE"
        for tensor in operator.outputs
    }


class Variables:
    """The value of each variable at this point of the replay."""

    def __init__(self, file: File, replay: Replay, root: int) -> None:
        self._file, self._replay = file, replay
        # None is the result of an operator that could not be replayed.
        self.current: dict[Variable, Value | None] = {}
        self._initial: dict[Variable, Value | None] = {}
        self._states: dict[Variable, Value] = {}
        self._root, self._is_initializing = root, False
        self._signatures = {
            handles[x]: y.signature
            for subgraph in file.reachable(root)
            if (handles := _handles(subgraph))
            for operator in subgraph.operators
            if operator.kind == "READ_VARIABLE"
            for x, y in zip(operator.inputs, operator.outputs, strict=False)
            if x in handles
        }
        self._changing = set(self.written_by(root))

    def written_by(self, *roots: int) -> list[Variable]:
        """Return the variables that these subgraphs may change on any run."""
        found: list[Variable] = []
        any_handle = False
        for subgraph in self._file.reachable(*roots, without="CALL_ONCE"):
            handles = _handles(subgraph)
            for operator in subgraph.operators:
                found += [x for x in operator.inputs if x and x.is_variable]
                for target in operator.inputs[:1] if operator.kind == "ASSIGN_VARIABLE" else ():
                    if target in handles:
                        found.append(handles[target])
                    elif not any_handle:  # One that was passed in may be any.
                        found, any_handle = found + self._all_handles(), True
        return list(dict.fromkeys(found))

    def _all_handles(self) -> list[Handle]:
        return [x for each in self._file.reachable(self._root) for x in _handles(each).values()]

    def read(self, variable: Variable) -> Value | None:
        if variable in self.current:
            return self.current[variable]
        if variable not in self._initial:
            if isinstance(variable, Handle):
                raise UnsupportedError("a variable must be assigned before any read, IF or WHILE")
            self._initial[variable] = self._replay.constant(variable.data)
        initial = self._initial[variable]
        if initial is None or self._is_initializing or variable not in self._changing:
            return initial
        if variable not in self._states:
            self._states[variable] = self._new_state(variable, initial)
        return self._states[variable]

    def _new_state(self, variable: Variable, initial: Value) -> Value:
        assert initial.constant is not None
        shape: list[int | None] = list(initial.constant.shape)
        signature = self._signatures.get(variable) if isinstance(variable, Handle) else None
        if signature and len(signature) == len(shape):
            shape = [None if n is None else size for n, size in zip(signature, shape, strict=True)]
        self._replay.graph.constant_budget.spend(initial.constant.nbytes)
        return self._replay.network.state(initial.constant, shape)

    @contextmanager
    def initializing(self) -> Iterator[None]:
        """What is assigned in this block is where the variables start."""
        before, self.current, self._is_initializing = self.current, {}, True
        try:
            yield
        finally:
            assigned, self.current, self._is_initializing = self.current, before, False
        if any(x is not None and x.constant is None for x in assigned.values()):
            raise UnsupportedError("the initial value of a variable must be a constant")
        if not assigned.keys().isdisjoint([*before, *self._states]):
            raise UnsupportedError("it must come before any other use of its variables")
        self._initial |= assigned

    def keep(self) -> None:
        """Hand the current values on to the next run."""
        for variable, state in self._states.items():
            if (value := self.current.get(variable)) is None:
                continue
            if value.ndim != state.ndim or any(map(differ, value.shape, state.shape)):
                raise UnsupportedError("a variable can change only the sizes that are dynamic")
            self._replay.network.update(state, self._replay.graph.as_data(value))
