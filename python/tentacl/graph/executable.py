"""An optimised graph, and the plans that it has been bound to."""

import gc
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tentacl._core.native import Plan, Resources, Tensor, get_device, signature
from tentacl.graph.binding import Binding, Observer, bind
from tentacl.graph.graph import Graph
from tentacl.graph.instance import Instance
from tentacl.graph.interface import Inputs, matched_sizes, port_of
from tentacl.graph.passes import Precision, optimize
from tentacl.graph.placement import (
    DevicesLike,
    Placement,
    Preference,
    automatic_preference,
    requested_devices,
)
from tentacl.graph.trees import LEAF, Structure, leaf_names, unflatten
from tentacl.graph.value import Value

# The oldest plans go when a model's take more than this, but the newest few always stay.
_PLAN_BYTES, _FEWEST_PLANS = 64 << 20, 4


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A graph has no cycles to find, and searching a large one would slow its passes."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def check_precision(precision: object) -> None:
    if precision not in ("float32", "float16"):
        raise ValueError(f'precision is {precision!r}, but must be "float32" or "float16"')


class Executable:
    """All of a model but its state, shared by clones and threads.

    The graph's inputs are the named ones and then the states. Its outputs are the leaves of
    `structure` and then the next states.
    """

    @_collector_paused()
    def __init__(
        self,
        source: Graph,
        inputs: Mapping[str, Value],
        outputs: Sequence[Value],
        structure: Structure,
        states: Mapping[Value, Value],
        device: DevicesLike,
        precision: Precision,
    ) -> None:
        check_precision(precision)
        self.devices = requested_devices(device, source)
        if self.devices is None:
            get_device("auto")  # Starts OpenCL now, not in the middle of some later call.
        self.graph = source.extract([*inputs.values(), *states], [*outputs, *states.values()])
        optimize(self.graph, precision)
        self.inputs = Inputs(dict(zip(inputs, self.graph.inputs, strict=False)))
        self.outputs = list(map(port_of, leaf_names(structure), outputs))
        self.structure = structure
        self.plans: dict[bytes | None, Plan] = {}
        self._resources, self._lock = Resources(), threading.Lock()

    def bind_if_static(self, states: tuple[Any, ...]) -> None:
        """Bind the likely plan now, so that a device's refusal shows and the first run is quick."""
        if (inputs := self.stand_ins()) is not None:
            self.plan((*inputs, *states))

    def stand_ins(self) -> tuple[Any, ...] | None:
        """Arrays of the inputs' shapes, unless any is dynamic."""
        values: list[Any] = list(self.inputs.values.values())
        if not all(value.is_static for value in values):
            return None
        return tuple(np.zeros(value.shape, value.dtype) for value in values)

    def results(self, leaves: Sequence[Any]) -> dict[str, Any]:
        """Return a run's outputs by name."""
        named: dict[str, Any] = unflatten(self.structure, iter(leaves))
        return named

    @property
    def is_flat(self) -> bool:
        return all(child is LEAF for child in self.structure.children)

    def plan(self, inputs: tuple[Any, ...]) -> Plan:
        """Return the plan for converted inputs and the states, binding it if it is new."""
        key = signature(inputs)
        if plan := self.plans.get(key):
            return plan
        plan = self.bind(inputs).plan
        with self._lock:
            self.plans[key] = plan
            total = sum(each.footprint for each in self.plans.values())
            while total > _PLAN_BYTES and len(self.plans) > _FEWEST_PLANS:
                total -= self.plans.pop(next(iter(self.plans))).footprint
        return plan

    @_collector_paused()
    def bind(self, inputs: tuple[Any, ...], observer: Observer | None = None) -> Binding:
        given = inputs[: len(self.inputs.values)]
        self.inputs.sizes(given)
        sizes = matched_sizes(self.graph.inputs, inputs)
        if isinstance(sizes, int):
            raise ValueError(
                f"a state has shape {inputs[sizes].shape}, which does not suit these inputs; "
                f"{self.inputs}"
            )
        try:
            instance = Instance(self.graph, sizes)
        except (ValueError, IndexError) as error:
            shapes = ", ".join(str(x.shape) for x in given)
            raise type(error)(f"{error}, for inputs of {shapes}; {self.inputs}") from None
        tensor_devices = [x.device for x in given if isinstance(x, Tensor)]
        preference = (
            Preference(self.devices, "asked for")
            if self.devices
            else automatic_preference(instance, tensor_devices)
        )
        first, states = preference.devices[0], len(inputs) - len(given)
        devices = [first if tensor_devices else None] * len(self.outputs) + [first] * states
        placement = Placement(instance, preference)
        with self._lock:
            return bind(instance, placement, inputs, devices, self._resources, observer)
