"""From a graph at some sizes to a plan: kernels, places and copies."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tentacl._core.errors import UnsupportedError
from tentacl._core.native import Definition, Device, Place, Plan, PlanBuilder, Resources, get_device
from tentacl.graph.graph import Node
from tentacl.graph.instance import Instance
from tentacl.graph.placement import Placement
from tentacl.graph.tensor_builder import TensorBuilder
from tentacl.graph.value import Value


class Part(NamedTuple):
    """What some kernels of a plan are for. It has none if its work was done at binding."""

    op: str
    device: Device
    reason: str
    shape: tuple[int, ...]
    fused: tuple[str, ...] = ()
    definition: Definition | None = None  # None for a copy.


class Binding(NamedTuple):
    plan: Plan
    parts: dict[int, Part]


# Gets a part's number and the part, and the values of its sources and its results, during a run.
type Observer = Callable[[int, Part, list[NDArray[Any]], list[NDArray[Any]]], None]


def bind(
    instance: Instance,
    placement: Placement,
    inputs: tuple[Any, ...],
    result_devices: Sequence[Device | None],
    resources: Resources,
    observer: Observer | None = None,
) -> Binding:
    """Return a plan for inputs laid out like these. A result with no device is an array."""
    while True:
        builder = PlanBuilder(inputs, len(result_devices), resources)
        if binding := _Binder(instance, placement, builder, result_devices, observer).bind():
            return binding


class _Binder:
    def __init__(
        self,
        instance: Instance,
        placement: Placement,
        builder: PlanBuilder,
        result_devices: Sequence[Device | None],
        observer: Observer | None,
    ) -> None:
        self._instance, self._placement, self._builder = instance, placement, builder
        self._graph, self._observer, self._cpu = instance.graph, observer, get_device("cpu")
        self._results = [
            builder.result(instance.shape(value), value.dtype, device)
            for value, device in zip(self._graph.outputs, result_devices, strict=True)
        ]
        self._tensors = TensorBuilder(instance, placement, builder, self._results)
        self._places: dict[Value, Place] = {}
        self._fetched: dict[tuple[Value, Device], Place] = {}
        self._parts: dict[int, Part] = {}
        self._count = 0

    def bind(self) -> Binding | None:
        """None if a device has refused nodes, which are now placed on the next."""
        for index, value in enumerate(self._graph.inputs):
            self._places[value] = self._as_declared(value, self._builder.source(index))
        is_whole = True
        for node in self._graph.nodes:
            try:
                self._add(node)
            except UnsupportedError as error:
                if not self._placement.refuse(node, str(error)):
                    raise
                self._places |= {result: self._tensors.home(result) for result in node.results}
                is_whole = False
        for value, result in zip(self._graph.outputs, self._results, strict=True):
            self._deliver(value, result)
        return Binding(self._builder.finish(), self._parts) if is_whole else None

    def _deliver(self, value: Value, result: Place) -> None:
        place = self._place(value)
        if place.device is not result.device:
            if value.order:  # Where the value is, since a GPU does that faster.
                ordered = self._builder.temporary(place.shape, place.dtype, None, place.device)
                self._copy("transpose", place, ordered)
                place = ordered
            self._transfer(place, result)
        elif not place.coincides(result):
            self._copy("transpose" if value.order else "copy", place, result)

    def _as_declared(self, value: Value, given: Place) -> Place:
        if given.dtype == value.dtype:
            return given
        converted = self._builder.temporary(given.shape, value.dtype, None, given.device)
        self._copy("astype", given, converted)
        return converted

    def _place(self, value: Value) -> Place:
        if value not in self._places and value.constant is not None:
            self._places[value] = self._builder.constant(value.constant)
        return self._places[value]

    def _on(self, device: Device, value: Value) -> Place:
        """The value's place, or that of its one copy on another device."""
        place = self._place(value)
        if place.device is device:
            return place
        if (value, device) not in self._fetched:
            self._fetched[value, device] = copy = self._builder.temporary_like(place, device)
            self._transfer(place, copy)
        return self._fetched[value, device]

    def _begin(self, part: Part | None) -> None:
        self._count += 1
        self._builder.begin(part.op if part else "verify", part.device if part else self._cpu)
        if part:
            self._parts[self._count] = part

    def _add(self, node: Node) -> None:
        device, reason = self._placement.device(node), self._placement.reason(node)
        definition = self._instance.definitions.get(node)
        if definition is None:
            self._places[node.result] = self._view(node)
            return
        sources = [self._source(node, x, device) for x in node.operands]
        results = [self._tensors.home(result) for result in node.results]
        members = node.fusion.members if node.fusion else node.layers
        fused = tuple([member.op for member in members])
        op = "transpose" if node.op == "copy" else node.op
        if op == "elementwise" and len(fused) == 1:
            op, fused = fused[0], ()
        part = Part(op, device, reason, results[0].shape, fused, definition)
        self._emit(part, sources, results)
        self._places.update(zip(node.results, results, strict=True))

    def _source(self, node: Node, operand: Any, device: Device) -> Place | None:
        if type(operand) is not Value:
            return None
        # A concatenation sends many small inputs to its device at once.
        return self._place(operand) if node.op == "concatenate" else self._on(device, operand)

    def _view(self, node: Node) -> Place:
        x = self._place(node.operands[0])
        if (view := self._tensors.view(node, x)) is not None:
            return view
        home = self._tensors.home(node.result)
        target = home.reshaped(x.shape)
        if target is None:  # A sub-tensor, which will get a copy of this one.
            home = self._builder.temporary(home.shape, home.dtype, None, home.device)
            target = home.reshaped(x.shape)
        assert target is not None
        self._copy("reshape", x, target)
        return home

    def _transfer(self, source: Place, target: Place) -> None:
        self._copy("upload" if source.device is self._cpu else "download", source, target)

    def _copy(self, op: str, source: Place, target: Place) -> None:
        device = target.device if source.device is self._cpu else source.device
        self._emit(Part(op, device, "its tensors are there", target.shape), [source], [target])

    def _emit(self, part: Part, sources: Sequence[Any], results: Sequence[Place]) -> None:
        observer, before = self._observer, list[list[NDArray[Any]]]()
        if observer:
            self._begin(None)
            self._builder.observe([x for x in sources if x is not None], before.append)
        self._begin(part)
        if part.definition is None:
            self._builder.copy(sources[0], results[0])
        else:
            self._builder.add(part.definition, sources, results)
        if observer:
            number = self._count
            self._begin(None)
            self._builder.observe(
                results, lambda after: observer(number, part, before.pop(), after)
            )
