"""A Model whose graph comes from a file, and is built again where a call needs another."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tentacl._core.dims import Dim, reading_dims
from tentacl._core.native import Shortcut, signature
from tentacl.graph.executable import Executable, check_precision
from tentacl.graph.graph import Graph
from tentacl.graph.interface import Port, matched_sizes
from tentacl.graph.locks import new_lock
from tentacl.graph.model import Model
from tentacl.graph.passes import Precision
from tentacl.graph.placement import DevicesLike, requested_devices
from tentacl.graph.stage import collector_paused
from tentacl.importers.replay import Declared, Replay, Source, elements_of, symbols_in

_MAX_VARIANTS, _MAX_REMEMBERED_CALLS = 16, 1024


class _Variant(NamedTuple):
    """A graph, and what a call must have in common with the one that it was built for."""

    model: Model
    guards: Mapping[Dim, Any]
    elements: Mapping[int, tuple[Dim, ...]]  # Of the inputs whose values the guards read.

    def serves(self, inputs: Sequence[Any]) -> bool:
        sizes = matched_sizes(list(self.model._executable.inputs.values.values()), inputs)
        if isinstance(sizes, int):
            return False
        for position, symbols in self.elements.items():
            numbers = elements_of(inputs[position])
            if len(numbers) != len(symbols):
                return False
            sizes.update(zip(symbols, numbers, strict=True))
        try:
            return all(sizes[dim] == value for dim, value in self.guards.items())
        except (ValueError, IndexError, ArithmeticError):
            return False


@collector_paused()
def _build(
    source: Source, replay: Replay, device: DevicesLike, precision: Precision, tune: bool
) -> _Variant | None:
    """None if it needs a call."""
    with reading_dims(replay.number), replay.blaming("the graph"):
        outputs = source.replay(replay)
    replay.check()
    if replay.needs_call:
        return None
    with replay.blaming("the graph"):
        results = list(map(replay.graph.as_data, outputs))
        replay.check_demands(results)
        for port, value in zip(source.outputs, results, strict=True):
            replay.network.output(port.name, value)
        replay.graph.nodes[:0] = replay.graph.first_nodes
        model = replay.network.compile(device, precision, tune=tune)
    model._executable.weight_bytes = source.weight_bytes
    guarded = set(symbols_in(tuple(replay.guards)))
    elements = {i: each for i, each in replay.elements.items() if guarded.intersection(each)}
    return _Variant(model, replay.guards, elements)


def _anonymous(port: Declared) -> Declared:
    shape = port.shape and tuple(size if isinstance(size, int) else None for size in port.shape)
    return port._replace(shape=shape)


def model_of(
    source: Source, device: DevicesLike, precision: Precision, tune: bool = False
) -> Model:
    check_precision(precision)
    requested_devices(device, Graph())
    first = _build(
        source, Replay(source.inputs, None, source.weight_bytes), device, precision, tune
    )
    names = [size for port in source.inputs for size in port.shape or () if isinstance(size, str)]
    if first and len(set(names)) == len(names):
        return first.model
    return VaryingModel(source, first, device, precision, tune)


class VaryingModel(Model):
    """Has a graph for each way in which calls have decided ranks, axes and branches.

    Files also give one name to sizes that differ in some calls; those get a graph of their own.
    """

    def __init__(
        self,
        source: Source,
        first: _Variant | None,
        device: DevicesLike,
        precision: Precision,
        tune: bool,
    ) -> None:
        self._source, self._device, self._precision = source, device, precision
        self._tune = tune
        self._declared = Replay(list(map(_anonymous, source.inputs)), None, 0).declared
        self._variants: list[_Variant] = []
        self._deciding: set[int] = set()  # The inputs whose values any guard reads.
        self._by_call: dict[object, Model] = {}
        self._building = new_lock()
        self._start(Shortcut({}, (), ()), len(source.outputs))
        self._first: Executable | None = None
        if first:
            self._variants.append(first)
            self._adopt(first.model)

    @property
    def _executable(self) -> Executable:  # type: ignore[override]
        if self._first is None:
            raise ValueError("the inputs decide this model's graph, so they have to be given")
        return self._first

    @property
    def inputs(self) -> list[Port]:
        return [Port(*_anonymous(port)) for port in self._source.inputs]  # type: ignore[arg-type]

    @property
    def outputs(self) -> list[Port]:
        if self._variants and not self._variants[0].guards:
            return self._variants[0].model.outputs
        return [Port(*_anonymous(port)) for port in self._source.outputs]  # type: ignore[arg-type]

    def __reduce__(self) -> tuple[Any, ...]:
        # The graphs are built again, since their weights would be the file's a second time.
        return self._reduced(model_of, self._source, self._device, self._precision, self._tune)

    def _adopt(self, model: Model) -> None:
        if self._first is None:
            self._first = model._executable
            self._initial_states = model._initial_states
            self._states = self._states or model._initial_states  # A pickle brings its own.
        if not self._deciding:
            self._shortcut = model._shortcut

    def _select(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Executable, tuple[Any, ...]]:
        inputs = self._declared.in_order(args, kwargs)
        if (layouts := signature(inputs)) is None:
            inputs = self._declared.converted(inputs)
            layouts = signature(inputs)
        with self._building:
            model = self._by_call.get(self._key(layouts, inputs))
            if model is None:
                model = self._variant_for(inputs).model
                if len(self._by_call) == _MAX_REMEMBERED_CALLS:
                    self._by_call.clear()
                self._by_call[self._key(layouts, inputs)] = model
            self._adopt(model)
        return model._executable, inputs

    def _key(self, layouts: bytes | None, inputs: Sequence[Any]) -> object:
        return layouts, *[(i, *elements_of(inputs[i])) for i in self._deciding]

    def _variant_for(self, inputs: Sequence[Any]) -> _Variant:
        for variant in self._variants:
            if variant.serves(inputs):
                return variant
        weights = self._source.weight_bytes
        try:
            replay = Replay(self._source.inputs, inputs, weights)
        except ValueError:
            replay = Replay(list(map(_anonymous, self._source.inputs)), inputs, weights)
        built = _build(self._source, replay, self._device, self._precision, self._tune)
        assert built is not None
        self._variants.append(built)
        if len(self._variants) > _MAX_VARIANTS:
            del self._variants[1]
            self._by_call.clear()
        self._deciding.update(built.elements)
        return built
