"""A compiled network."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from tentacl.graph import reports, verification
from tentacl.graph.executable import Executable
from tentacl.graph.interface import Port, port_of
from tentacl.graph.locks import new_lock
from tentacl.graph.text import printable


class Model:
    """A network that is ready to run. It comes from `Network.compile` or `tentacl.compile`.

    Threads can share one. If it has state, their calls take turns.
    """

    def __init__(self, executable: Executable, initial_states: tuple[Any, ...] = ()) -> None:
        self._executable, self._initial_states = executable, initial_states
        self._states, self._lock = initial_states, new_lock()
        self._shortcut = executable.shortcut
        self._returns_one = len(executable.outputs) == 1

    @property
    def inputs(self) -> list[Port]:
        """The name, shape and dtype of each input. A dynamic size is None."""
        return [port_of(*item) for item in self._executable.inputs.values.items()]

    @property
    def outputs(self) -> list[Port]:
        """The name, shape and dtype of each output."""
        return list(self._executable.outputs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return the one output, or a tuple. They are Tensors if any input is one, else arrays."""
        results = None if kwargs or self._initial_states else self._shortcut.by_position(args)
        if results is None:
            return self._returned(self._run(args, kwargs))
        return results[0] if self._returns_one else results

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Take the inputs by name, and return the outputs by name, in the model's order."""
        if self._initial_states:
            with self._lock:
                outputs, self._states = self._shortcut.by_name(inputs, self._states)
        else:
            outputs, _ = self._shortcut.by_name(inputs, ())
        if outputs is not None:
            return outputs
        if not isinstance(inputs, Mapping):
            raise TypeError(f"run: inputs is a {type(inputs).__name__}, but must be a dict by name")
        return self._run((), inputs)

    def plan(self, /, *args: Any, **kwargs: Any) -> reports.PlanReport:
        """Return the steps for these inputs. They may be left out if no size is dynamic."""
        executable, inputs = self._examined(args, kwargs)
        return reports.describe(executable.runs(inputs))

    def profile(self, /, *args: Any, **kwargs: Any) -> reports.Profile:
        """Return the time of each step on its device. The state is left as it is."""
        executable, inputs = self._examined(args, kwargs)
        return reports.profile(executable.runs(inputs))

    def verify(self, /, *args: Any, **kwargs: Any) -> verification.Verification:
        """Compare each step with its CPU mirror on the same data. The state is left as it is."""
        executable, inputs = self._examined(args, kwargs)
        return verification.verify(executable.runs(inputs))

    def reset(self) -> None:
        """Put the state back as it was at first."""
        with self._lock:
            self._states = self._initial_states

    def clone(self) -> "Model":
        """Return a model with the same weights and plans, and a state of its own, as at first."""
        twin = copy.copy(self)
        twin._states, twin._lock = self._initial_states, new_lock()
        return twin

    def __repr__(self) -> str:
        sides = (
            ", ".join(f"{printable(port.name)}: {port.dtype} {port.shape}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return "<Model ({}) -> ({})>".format(*sides)

    def _select(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Executable, tuple[Any, ...]]:
        """What runs a call, and its inputs in order."""
        return self._executable, self._executable.inputs.in_order(args, kwargs)

    def _returned(self, outputs: dict[str, Any]) -> Any:
        return next(iter(outputs.values())) if len(outputs) == 1 else tuple(outputs.values())

    def _examined(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Executable, tuple[Any, ...]]:
        if not args and not kwargs and (stand_ins := self._executable.stand_ins()) is not None:
            return self._executable, (*stand_ins, *self._states)
        executable, inputs = self._select(args, kwargs)
        return executable, (*executable.inputs.converted(inputs), *self._states)

    def _run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        executable, inputs = self._select(args, kwargs)
        if not self._initial_states:
            return executable.results(executable.run(inputs))
        with self._lock:
            results = executable.run(inputs, self._states)
            self._states = results[len(executable.outputs) :]
        return executable.results(results)
