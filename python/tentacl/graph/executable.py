"""All of a model but its state, shared by clones and threads."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tentacl._core.native import Plan, Shortcut, Tensor, call, get_device, signature, to_tensor
from tentacl.graph.demands import nbytes
from tentacl.graph.flow import Body, Flow
from tentacl.graph.graph import CONTROL, Graph
from tentacl.graph.interface import Inputs, matched_sizes, port_of
from tentacl.graph.limits import Scale
from tentacl.graph.passes import Precision
from tentacl.graph.placement import DevicesLike, requested_devices
from tentacl.graph.stage import Run, Setting, Stage, collector_paused
from tentacl.graph.trees import LEAF, Structure, leaf_names, unflatten
from tentacl.graph.tuning import tune_new
from tentacl.graph.value import Value


def check_precision(precision: object) -> None:
    if precision not in ("float32", "float16"):
        raise ValueError(f'precision is {precision!r}, but must be "float32" or "float16"')


class Executable:
    """It runs from the named inputs and then the states, to the outputs and then the next states.

    The outputs are the leaves of `structure`.
    """

    @collector_paused()
    def __init__(
        self,
        source: Graph,
        inputs: Mapping[str, Value],
        outputs: Sequence[Value],
        structure: Structure,
        states: Mapping[Value, Value],
        device: DevicesLike,
        precision: Precision,
        tune: bool,
    ) -> None:
        check_precision(precision)
        self._request = copy.copy(device), set(source.named_devices), tune
        self._find_devices()
        self.weight_bytes: int | None = None  # Of its file. With that, each plan has limits.
        self.inputs, self.structure = Inputs(dict(inputs)), structure
        self.outputs = list(map(port_of, leaf_names(structure), outputs))
        self.is_flat = all(child is LEAF for child in structure.children)
        self._sources, results = [*inputs.values(), *states], [*outputs, *states.values()]
        self._result_dtypes = [x.dtype for x in results]
        self._work: Stage | Flow
        if any(node.op in CONTROL for node in source.nodes):
            self._work = Flow(Body(self._sources, source.nodes, results), precision)
        else:
            self._work = Stage(source.extract(self._sources, results), precision)
        self._find_plans()

    def _find_devices(self) -> None:
        device, named, tune = self._request
        self.devices = requested_devices(device, Graph(named_devices=named))
        if self.devices is None:
            get_device("auto")  # Starts OpenCL now, not in the middle of some later call.
        # The signatures that have been tuned for, or None if none is to be.
        self._tuned: set[object] | None = (
            set() if tune and self.devices != [get_device("cpu")] else None
        )

    def _find_plans(self) -> None:
        # By the inputs' signature; empty unless one plan is the whole run.
        self.plans: dict[object, Plan] = self._work.plans if isinstance(self._work, Stage) else {}
        flat_plans = self.plans if self.is_flat else {}
        self.shortcut = Shortcut(flat_plans, self.inputs.values, self.structure.keys)

    def __getstate__(self) -> dict[str, Any]:
        local = ("devices", "_tuned", "plans", "shortcut")
        return {name: value for name, value in vars(self).items() if name not in local}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._find_devices()
        self._find_plans()

    def placed(self, states: Iterable[Any]) -> tuple[Tensor, ...]:
        """Return copies of some states, on the device where they start."""
        return tuple(to_tensor(x, None, self.devices[0] if self.devices else "cpu") for x in states)

    def stand_ins(self) -> tuple[Any, ...] | None:
        """Arrays of the inputs' shapes, unless any is dynamic."""
        values: list[Any] = list(self.inputs.values.values())
        if not all(value.is_static for value in values):
            return None
        return tuple(np.zeros(value.shape, value.dtype) for value in values)

    def bind_if_static(self, states: tuple[Any, ...]) -> None:
        """Bind the likely plan now, so that a device's refusal shows and the first run is quick."""
        if isinstance(self._work, Stage) and (inputs := self.stand_ins()) is not None:
            inputs += states
            try:
                self._tune_once(signature(inputs), inputs)
            except (IndexError, ValueError):
                return  # The model refuses made-up values, so its first call will do both.
            self._work.add_plan(signature(inputs), inputs, self._setting(inputs))

    def run(self, given: tuple[Any, ...], states: tuple[Any, ...] = ()) -> tuple[Any, ...]:
        """Return the outputs, and then the next states."""
        key = signature(inputs := given + states)
        if key is None:
            key = signature(inputs := self.inputs.converted(given) + states)
        if plan := self.plans.get(key):
            return plan.run(inputs)
        self._tune_once(key, inputs)
        setting = self._setting(inputs)
        if isinstance(self._work, Stage):
            return self._work.add_plan(key, inputs, setting).run(inputs)
        home = self.devices[0] if self.devices else setting.tensor_device or "cpu"
        results = zip(self._work.run(inputs, setting, None), self._result_dtypes, strict=True)
        return tuple(
            _as_array(x, dtype) if i < setting.arrays else to_tensor(x, dtype, home)
            for i, (x, dtype) in enumerate(results)
        )

    def runs(self, inputs: tuple[Any, ...]) -> list[Run]:
        """Return the stages that these inputs go through, each once."""
        if isinstance(self._work, Stage):
            return [Run(self._work, inputs, self._setting(inputs))]
        log: dict[Stage, Run] = {}
        self._work.run(inputs, self._setting(inputs), log)
        return list(log.values())

    def results(self, leaves: Sequence[Any]) -> dict[str, Any]:
        """Return a run's outputs by name."""
        if self.is_flat:
            return dict(zip(self.structure.keys, leaves, strict=False))
        named: dict[str, Any] = unflatten(self.structure, iter(leaves))
        return named

    def _tune_once(self, key: object, inputs: tuple[Any, ...]) -> None:
        if self._tuned is not None and key not in self._tuned:
            tune_new(self.runs(inputs))
            self._tuned.add(key)

    def _setting(self, inputs: tuple[Any, ...]) -> Setting:
        given = inputs[: len(self.inputs.values)]
        self.inputs.sizes(given)
        sizes = matched_sizes(self._sources, inputs)
        if isinstance(sizes, int):
            raise ValueError(
                f"a state has shape {inputs[sizes].shape}, which does not suit these inputs; "
                f"{self.inputs}"
            )
        device = next((x.device for x in given if isinstance(x, Tensor)), None)
        # The states do not count, or one that grows would raise its own limit.
        scale = None if self.weight_bytes is None else Scale(self.weight_bytes, nbytes(given))
        arrays = 0 if device else len(self.outputs)
        return Setting(sizes, self.devices, device, arrays, self.inputs, scale)


def _as_array(x: Any, dtype: np.dtype[Any]) -> Any:
    return x.numpy() if isinstance(x, Tensor) else call("copy", (x,), None, "cpu", {"dtype": dtype})
