"""An optimised graph with no control flow, and the plans that it has been bound to."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from tentacl._core.dims import Dim, Sizes
from tentacl._core.native import Device, Plan, Resources
from tentacl.graph.binding import Binding, Observer, bind
from tentacl.graph.demands import Demands
from tentacl.graph.graph import Graph
from tentacl.graph.instance import Instance
from tentacl.graph.limits import Scale
from tentacl.graph.locks import new_lock
from tentacl.graph.passes import Precision, optimize
from tentacl.graph.placement import Placement, Preference, automatic_preference

# The oldest plans go when a stage's take more than this, but the newest few always stay.
_PLAN_BYTES, _FEWEST_PLANS = 64 << 20, 4


_pausing = new_lock(repair=gc.enable)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A graph has no cycles to find, and searching a large one would slow its passes."""
    pauses = gc.isenabled() and _pausing.acquire(blocking=False)
    try:
        if pauses:
            gc.disable()
        yield
    finally:
        if pauses:
            gc.enable()
            _pausing.release()


class Setting(NamedTuple):
    """All that a plan depends on besides its inputs' layouts."""

    symbols: Mapping[Dim, Any]
    devices: list[Device] | None  # Those that were asked for; None for auto.
    tensor_device: Device | None  # That of the caller's Tensors.
    arrays: int  # How many of the first results are arrays. The others are Tensors.
    expectation: object  # Printed after an error in the sizes.
    scale: Scale | None  # Of the limits, which only a model from a file has.


class Stage:
    def __init__(self, graph: Graph, precision: Precision) -> None:
        optimize(graph, precision)
        self.__setstate__(graph)

    def __getstate__(self) -> Graph:
        return self.graph

    def __setstate__(self, graph: Graph) -> None:
        self.graph, self._demands = graph, Demands(graph)
        self.plans: dict[object, Plan] = {}
        self._resources = Resources()
        self._lock = new_lock(repair=self._resources.abandon_constants)
        _stages[id(self)] = self

    def add_plan(self, key: object, inputs: tuple[Any, ...], setting: Setting) -> Plan:
        plan = self.bind(inputs, setting).plan
        with self._lock:
            self.plans[key] = plan
            total = sum(each.footprint for each in self.plans.values())
            while total > _PLAN_BYTES and len(self.plans) > _FEWEST_PLANS:
                total -= self.plans.pop(next(iter(self.plans))).footprint
        return plan

    def forget_plans(self) -> None:
        with self._lock:
            self.plans.clear()
            self._resources.free_arenas()

    @collector_paused()
    def bind(
        self, inputs: tuple[Any, ...], setting: Setting, observer: Observer | None = None
    ) -> Binding:
        try:
            instance = Instance(self.graph, Sizes(setting.symbols))
        except (ValueError, IndexError, ZeroDivisionError) as error:
            shapes = ", ".join(str(x.shape) for x in inputs)
            kind = IndexError if isinstance(error, IndexError) else ValueError
            raise kind(f"{error}, for inputs of {shapes}; {setting.expectation}") from None
        if setting.scale:
            self._demands.check(instance, setting.scale)
        preference = (
            Preference(setting.devices, "asked for")
            if setting.devices
            else automatic_preference(instance, setting.tensor_device)
        )
        tensors = len(self.graph.outputs) - setting.arrays
        devices = [None] * setting.arrays + [preference.devices[0]] * tensors
        placement = Placement(instance, preference)
        with self._lock:
            return bind(instance, placement, inputs, devices, self._resources, observer)


_stages: WeakValueDictionary[int, Stage] = WeakValueDictionary()


def forget_all_plans() -> None:
    """Every model lets go of its plans, with their packed weights and arenas."""
    for reference in _stages.valuerefs():
        if stage := reference():
            stage.forget_plans()


class Run(NamedTuple):
    """One run of a stage, which can be looked into."""

    stage: Stage
    inputs: tuple[Any, ...]
    setting: Setting

    def bind(self, observer: Observer | None = None) -> Binding:
        return self.stage.bind(self.inputs, self.setting, observer)
