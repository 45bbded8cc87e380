"""A compiled network."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tentacl._core.imports import importing
from tentacl._core.native import Shortcut, to_tensor
from tentacl.graph import reports, verification
from tentacl.graph.executable import Executable
from tentacl.graph.interface import Port, port_of
from tentacl.graph.locks import new_lock
from tentacl.graph.stage import Run
from tentacl.graph.text import printable


class Model:
    """A network that is ready to run. It comes from `load`, `compile` or `Network.compile`.

    Threads can share one. If it has state, their calls take turns. A copy, or a pickle that is sent
    to another process with the same version of tentacl, goes on from the current state.

    >>> import pickle
    >>> model = tc.compile(tc.relu, "cpu")
    >>> pickle.loads(pickle.dumps(model))(np.float32([-1, 2]))
    array([0., 2.], dtype=float32)
    """

    def __init__(self, executable: Executable, initial_states: tuple[Any, ...] = ()) -> None:
        self._executable = executable
        self._start(executable.shortcut, len(executable.outputs), initial_states)

    def _start(self, shortcut: Shortcut, output_count: int, states: tuple[Any, ...] = ()) -> None:
        """All of `__init__` that a subclass needs, whose executable comes with its first call."""
        self._shortcut, self._returns_one = shortcut, output_count == 1
        self._initial_states = self._states = states
        self._lock = new_lock()

    @property
    def inputs(self) -> list[Port]:
        """The name, shape and dtype of each input. A dynamic size is None.

        >>> net = tc.Network()
        >>> net.output("y", -net.input("x", ("batch", 3)))
        >>> net.compile("cpu").inputs
        [Port(name='x', shape=(None, 3), dtype=dtype('float32'))]
        """
        return [port_of(*item) for item in self._executable.inputs.values.items()]

    @property
    def outputs(self) -> list[Port]:
        """The name, shape and dtype of each output.

        >>> net = tc.Network()
        >>> net.output("best", tc.argmax(net.input("x", ("batch", 3)), 1))
        >>> net.compile("cpu").outputs
        [Port(name='best', shape=(None,), dtype=dtype('int64'))]
        """
        return list(self._executable.outputs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return the one output, or a tuple. They are Tensors if any input is one, else arrays.

        >>> net = tc.Network()
        >>> net.output("y", net.input("a", (2,)) - net.input("b", (2,)))
        >>> net.compile("cpu")([5, 7], b=[1, 2])
        array([4., 5.], dtype=float32)
        """
        results = None if kwargs or self._initial_states else self._shortcut.by_position(args)
        if results is None:
            return self._returned(self._run(args, kwargs))
        return results[0] if self._returns_one else results

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Take the inputs by name, and return the outputs by name, in the model's order.

        >>> net = tc.Network()
        >>> net.output("y", -net.input("x", (2,)))
        >>> net.compile("cpu").run({"x": [1, 2]})
        {'y': array([-1., -2.], dtype=float32)}
        """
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
        """Return the steps for these inputs. They may be left out if no size is dynamic.

        >>> model = tc.compile(lambda x: tc.relu(x + 1), "cpu")
        >>> [step.fused for step in model.plan(np.ones(4, "float32")).steps]
        [('add', 'relu')]
        """
        return reports.describe(runs_of(self, args, kwargs))

    def profile(self, /, *args: Any, **kwargs: Any) -> reports.Profile:
        """Return the time of each step on its device. The state is left as it is.

        >>> (step,) = tc.compile(tc.softmax, "cpu").profile(np.ones(4, "float32")).steps
        >>> step.op, step.seconds >= 0
        ('softmax', True)
        """
        return reports.profile(runs_of(self, args, kwargs))

    def verify(self, /, *args: Any, **kwargs: Any) -> verification.Verification:
        """Compare each step with its CPU mirror on the same data. The state is left as it is.

        >>> report = tc.compile(tc.softmax, "cpu").verify(np.ones(4, "float32"))
        >>> bool(report), report.first_divergence
        (True, None)
        """
        return verification.verify(runs_of(self, args, kwargs))

    def reset(self) -> None:
        """Put the state back as it was at first.

        >>> net = tc.Network()
        >>> total = net.state(np.float32(0))
        >>> net.update(total, total + net.input("x", ()))
        >>> net.output("before", total)
        >>> model = net.compile("cpu")
        >>> float(model(5)), float(model(5))
        (0.0, 5.0)
        >>> model.reset()
        >>> float(model(5))
        0.0
        """
        with self._lock:
            self._states = self._initial_states

    def clone(self) -> "Model":
        """Return a model with the same weights and plans, and a state of its own, as at first.

        >>> net = tc.Network()
        >>> total = net.state(np.float32(0))
        >>> net.update(total, total + net.input("x", ()))
        >>> net.output("before", total)
        >>> model = net.compile("cpu")
        >>> float(model(5)), float(model.clone()(5)), float(model(5))
        (0.0, 0.0, 5.0)
        """
        twin = copy.copy(self)
        twin.reset()
        return twin

    def __copy__(self) -> "Model":
        # A run replaces the states and never writes to them, so the two can start from the same.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _lock=new_lock())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        return copy.copy(self)  # All that the two share is constant.

    def __reduce__(self) -> tuple[Any, ...]:
        initial = [x.numpy() for x in self._initial_states]
        return self._reduced(_started, self._executable, initial)

    def _reduced(self, build: Callable[..., "Model"], *definition: Any) -> tuple[Any, ...]:
        """The other side makes `build(*definition)`, and gives that this model's state."""
        with importing:
            from tentacl.graph.pickling import reduced

        states = self._states
        current = [] if states is self._initial_states else [x.numpy() for x in states]
        return reduced(_resumed, (build, definition, current))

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

    def _run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        executable, inputs = self._select(args, kwargs)
        if not self._initial_states:
            return executable.results(executable.run(inputs))
        with self._lock:
            results = executable.run(inputs, self._states)
            self._states = results[len(executable.outputs) :]
        return executable.results(results)


def runs_of(model: Model, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Run]:
    """What a call would run, for reports and the tuner. The state is left as it is."""
    if not args and not kwargs and (stand_ins := model._executable.stand_ins()) is not None:
        return model._executable.runs((*stand_ins, *model._states))
    executable, inputs = model._select(args, kwargs)
    return executable.runs((*executable.inputs.converted(inputs), *model._states))


def _started(executable: Executable, initial_states: Sequence[Any]) -> Model:
    return Model(executable, executable.placed(initial_states))


def _resumed(
    build: Callable[..., Model], definition: Sequence[Any], states: Sequence[Any]
) -> Model:
    model = build(*definition)
    # The first call moves them to its device, which the inputs may decide.
    model._states = tuple(to_tensor(x, None, "cpu") for x in states) or model._states
    return model
