"""Models from Python functions."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any, overload

from tentacl._core.dims import Dim, Size, reading_dims
from tentacl._core.imports import importing
from tentacl._core.native import Shortcut, Tensor, as_array, well_stored
from tentacl.graph.executable import Executable, check_precision
from tentacl.graph.graph import Graph
from tentacl.graph.interface import matched_sizes
from tentacl.graph.locks import new_lock
from tentacl.graph.model import Model
from tentacl.graph.network import is_data
from tentacl.graph.passes import Precision
from tentacl.graph.placement import DevicesLike, requested_devices
from tentacl.graph.trees import LEAF, Structure, flatten, leaf_names, unflatten
from tentacl.graph.value import Value

_MAX_TRACES = 16
Shapes = Sequence[tuple[Size, ...]]


def _widened(values: Sequence[Value], arrays: Sequence[Any]) -> Shapes:
    """The values' shapes, with one Dim for each way in which a size has varied."""
    dims: dict[object, Dim] = {}

    def size_of(old: Size, new: int) -> Size:
        if isinstance(old, int) and old == new:
            return old
        return dims.setdefault((old if isinstance(old, int) else -old.serial - 1, new), Dim("None"))

    return [tuple(map(size_of, x.shape, y.shape)) for x, y in zip(values, arrays, strict=True)]


def _stored(x: Any) -> Any:
    if isinstance(x, Tensor):
        return x
    array = as_array(x, "compile")
    return array if array.dtype.isnative else well_stored(array)


def _without_reading_sizes(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Raise if the function looks at a Dim, even where it catches the error that this gives."""
    read: list[TypeError] = []

    def refuse(_: Dim) -> None:
        read.append(TypeError("the function reads a dynamic size"))
        raise read[-1]

    with reading_dims(refuse):
        result = function(*args, **kwargs)
    if read:
        raise TypeError(*read[0].args)
    return result


def _refuse_lost_writes(graph: Graph, inputs: Mapping[str, Value], outputs: list[Value]) -> None:
    """A write to an argument that no result depends on can only have been meant for the caller."""
    written = {name: graph.overwritten[x] for name, x in inputs.items() if x in graph.overwritten}
    if written:
        (needed := Graph(nodes=graph.nodes, outputs=outputs)).prune()
        for name, value in written.items():
            if value not in needed.uses:
                raise TypeError(
                    f"compile: the function writes to its argument {name!r}, but a model never "
                    "changes its arguments; return the new value"
                )


class TracedModel(Model):
    """A function that is traced when it is first called with each kind of arguments."""

    def __init__(
        self, function: Callable[..., Any], device: DevicesLike, precision: Precision, tune: bool
    ):
        if not callable(function):
            raise TypeError(f"compile: got {function!r}, but takes a function")
        check_precision(precision)
        requested_devices(device, Graph())
        functools.update_wrapper(self, function, updated=())
        self._function, self._device, self._precision = function, device, precision
        self._tune = tune
        self._signature = inspect.signature(function)
        # By kind of arguments; or by that and their shapes, where the function reads its sizes.
        self._traces: dict[object, Executable] = {}
        self._tracing = new_lock(reentrant=True)
        self._latest: Executable | None = None
        self._start(Shortcut({}, (), ()), 1)
        # The plans of the latest call that had just arrays for arguments, and its result.
        self._positional = self._shortcut, LEAF

    @property
    def _executable(self) -> Executable:  # type: ignore[override]
        if self._latest is None:
            raise ValueError("the function has not been traced yet; call it, or pass its arguments")
        return self._latest

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        shortcut, structure = self._positional
        if not kwargs and (results := shortcut.by_position(args)) is not None:
            return results[0] if structure is LEAF else unflatten(structure, iter(results))
        leaves: list[Any] = []
        flatten((args, kwargs), lambda x: isinstance(x, Value), leaves)
        if leaves:  # It is part of another trace.
            return self._function(*args, **kwargs)
        return self._run(args, kwargs)["output"]

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        result = super().run(inputs)["output"]
        if isinstance(result, dict):
            return result
        leaves: list[Any] = []
        return dict(
            zip(leaf_names(flatten(result, is_data, leaves), "output"), leaves, strict=True)
        )

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __deepcopy__(self, memo: dict[int, Any]) -> Model:
        function = copy.deepcopy(self._function, memo)  # Another one, if it is a method.
        if function is self._function:
            return copy.copy(self)
        return TracedModel(function, self._device, self._precision, self._tune)

    def __reduce__(self) -> tuple[Any, ...]:
        with importing:
            from tentacl.graph.pickling import reduced

        # The traces stay behind: any new shape needs the function, which has the weights too.
        settings = self._device, self._precision, self._tune
        return reduced(TracedModel, settings, _picklable(self._function))

    @functools.cached_property
    def _undecorated(self) -> Callable[..., Any]:
        """The function, under the name by which this attribute is found in its module."""
        old: Any = self._function
        new = FunctionType(old.__code__, old.__globals__, None, old.__defaults__, old.__closure__)
        new.__kwdefaults__ = old.__kwdefaults__
        functools.update_wrapper(new, old)
        new.__dict__ = vars(old).copy()  # With no reference to the old one.
        new.__qualname__ += "._undecorated"
        return new

    def __repr__(self) -> str:
        return f"<Model of {self._function!r}>"

    def _select(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Executable, tuple[Any, ...]]:
        leaves: list[Any] = []
        structure = flatten((tuple(args), dict(kwargs)), is_data, leaves)
        arrays = tuple(map(_stored, leaves))
        kind = (structure, *[(x.dtype, x.ndim) for x in arrays])
        with self._tracing:
            try:
                hash(kind)
            except TypeError as error:
                raise TypeError(
                    f"an argument that is not an array must be hashable: {error}"
                ) from None
            self._latest = executable = self._trace_for(kind, structure, arrays)
            while len(self._traces) > _MAX_TRACES:
                del self._traces[next(iter(self._traces))]
        if not kwargs and all(map(is_data, args)):
            self._positional = Shortcut(executable.plans, (), ()), executable.structure.children[0]
        return executable, arrays

    def _trace_for(self, kind: object, structure: Structure, arrays: Sequence[Any]) -> Executable:
        """The first trace has fixed sizes. When some change, it is done once more with Dims."""
        shapes = tuple(x.shape for x in arrays)
        general = self._traces.get(kind)
        if general and not isinstance(
            matched_sizes(list(general.inputs.values.values()), arrays), int
        ):
            return general
        if exact := self._traces.get((kind, shapes)):
            return exact
        if general:
            # If this fails the function needs its sizes, or else it will fail again below.
            with suppress(Exception):
                widened = _widened(list(general.inputs.values.values()), arrays)
                self._traces[kind] = self._trace(structure, widened, arrays)
                return self._traces[kind]
        executable = self._trace(structure, shapes, arrays)
        self._traces[(kind, shapes) if general else kind] = executable
        return executable

    def _trace(self, structure: Structure, shapes: Shapes, arrays: Sequence[Any]) -> Executable:
        graph = Graph()
        values = [Value(graph, shape, x.dtype) for shape, x in zip(shapes, arrays, strict=True)]
        args, kwargs = unflatten(structure, iter(values))
        named: list[Any] = []
        arguments = flatten(self._signature.bind(*args, **kwargs).arguments, is_data, named)
        names = dict(zip(named, leaf_names(arguments), strict=True))
        leaves: list[Any] = []
        result = {"output": _without_reading_sizes(self._function, args, kwargs)}
        results = flatten(result, lambda x: is_data(x) or isinstance(x, Dim), leaves)
        outputs = [graph.value_of(x, "compile") for x in leaves]
        inputs = {names[value]: value for value in values}
        _refuse_lost_writes(graph, inputs, outputs)
        return Executable(
            graph, inputs, outputs, results, {}, self._device, self._precision, self._tune
        )


def _picklable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Pickle finds a function by its name, which `compile` as a decorator gives to the Model."""
    if not isinstance(function, FunctionType):
        return function
    named: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        named = getattr(named, name, None)
    is_taken = isinstance(named, TracedModel) and named._function is function
    return named._undecorated if is_taken else function


@overload
def compile(
    function: Callable[..., Any],
    /,
    device: DevicesLike = None,
    precision: Precision = "float32",
    *,
    tune: bool = False,
) -> Model: ...
@overload
def compile(
    *, device: DevicesLike = None, precision: Precision = "float32", tune: bool = False
) -> Callable[[Callable[..., Any]], Model]: ...
def compile(
    function: Callable[..., Any] | None = None,
    /,
    device: DevicesLike = None,
    precision: Precision = "float32",
    *,
    tune: bool = False,
) -> Any:
    """Return a function of tentacl's operators as a Model. It also serves as a decorator.

    Arrays and Tensors among the arguments are the inputs, also inside tuples, lists, dicts and
    dataclasses. Any other argument is static: a new value traces the function again. Arrays that it
    reads from elsewhere are copied when it is traced. `tune` is as in `Network.compile`.

    >>> @tc.compile(device="cpu")
    ... def shifted(x, by):
    ...     return tc.relu(x - by)
    >>> shifted(np.float32([1, 5]), 2)
    array([0., 3.], dtype=float32)
    """
    if function is None:
        return functools.partial(compile, device=device, precision=precision, tune=tune)
    return TracedModel(function, device, precision, tune)
