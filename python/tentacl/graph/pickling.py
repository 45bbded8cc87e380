"""How a model's definition goes to another process: its graphs, dynamic sizes and weights.

The definition is a pickle inside the caller's, so that the version is checked before any of it is
read. The weights stay outside it, as blocks of bytes that protocol 5 can send without a copy.
"""

import io
import pickle
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from tentacl._core.dims import Dim
from tentacl._core.native import Definition, well_stored
from tentacl._core.version import __version__
from tentacl.graph.fusion import Fusion
from tentacl.graph.graph import Graph, Node
from tentacl.graph.stage import collector_paused
from tentacl.graph.value import Value

_DIM_FIELDS = ("name", "integral", "function", "args", "inputs")
_NO_GRAPH = Graph()  # Only tracing and the passes ask a value for its graph.


class _Layout(NamedTuple):
    """Where an array lies in a block."""

    block: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]


def _overlapping(arrays: Sequence[NDArray[Any]]) -> Iterator[tuple[int, int, list[int]]]:
    """Yield each range of addresses that some arrays share, and their positions."""
    bounds = sorted((*byte_bounds(x), i) for i, x in enumerate(arrays))
    start, end, members = 0, 0, list[int]()
    for low, high, position in bounds:
        if low >= end:
            if members:
                yield start, end, members
            start, members = low, []
        end = max(end, high)
        members.append(position)
    if members:
        yield start, end, members


def _as_blocks(arrays: Sequence[NDArray[Any]]) -> tuple[list[NDArray[np.uint8]], list[Any]]:
    """Views of one weight then share its bytes again, and a broadcast one stays small."""
    arrays = list(arrays)
    for low, high, members in list(_overlapping(arrays)):
        if high - low > sum(arrays[i].nbytes for i in members):  # As for a column of a matrix.
            for i in members:
                arrays[i] = arrays[i].copy()
    blocks: list[NDArray[np.uint8]] = []
    layouts: list[Any] = [None] * len(arrays)
    for low, high, members in _overlapping(arrays):
        for i in members:
            x = arrays[i]
            layouts[i] = _Layout(len(blocks), x.ctypes.data - low, x.shape, x.strides, x.dtype)
        memory = {"data": (low, True), "shape": (high - low,), "typestr": "|u1", "version": 3}
        blocks.append(np.asarray(SimpleNamespace(__array_interface__=memory, owners=arrays)))
    return blocks, layouts


def _array(blocks: Sequence[NDArray[np.uint8]], layout: _Layout) -> NDArray[Any]:
    block, offset, shape, strides, dtype = layout
    array = np.ndarray(shape, dtype, blocks[block], offset, strides)
    array = array if array.flags.aligned else well_stored(array)
    array.flags.writeable = False
    return array


def _value(shape: Any, dtype: np.dtype[Any], constant: Any, order: Any) -> Value:
    value = Value(_NO_GRAPH, shape, dtype)
    value.constant, value.order = constant, order
    return value


def _node(is_defined: bool, *fields: Any) -> Node:
    node = Node(*fields)
    if is_defined:
        described = [(x.shape, x.dtype) if type(x) is Value else x for x in node.operands]
        node.definition = Definition(node.op, described, node.parameters)
    return node


class _Writer(pickle.Pickler):
    """Arrays and Dims get numbers. A chain of Dims may be too long for pickle's recursion."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.arrays: list[NDArray[Any]] = []
        self.dims: list[Dim] = []
        self._numbers: dict[int, tuple[bool, int]] = {}

    def persistent_id(self, item: Any) -> tuple[bool, int] | None:
        is_dim = type(item) is Dim
        if not (is_dim or (type(item) is np.ndarray and item.size and not item.dtype.hasobject)):
            return None
        if id(item) not in self._numbers:
            table: list[Any] = self.dims if is_dim else self.arrays
            self._numbers[id(item)] = is_dim, len(table)
            table.append(item)
        return self._numbers[id(item)]

    def reducer_override(self, x: Any) -> Any:
        """Leaves out what the core has made, and what only the passes need."""
        if type(x) is Value:
            return _value, (x.shape, x.dtype, x.constant, x.order)
        if type(x) is Node:
            fields = (x.op, x.operands, x.parameters, x.results, None, x.fusion, x.layers)
            return _node, (x.definition is not None, *fields)
        if type(x) is Fusion:
            return Fusion, (x.inputs, x.members, x.widens)
        if type(x) is Graph:
            return Graph, (x.inputs, x.nodes, x.outputs, x.producers, x.uses)
        return NotImplemented


class _Reader(pickle.Unpickler):
    def __init__(self, data: bytes, arrays: Sequence[NDArray[Any]]) -> None:
        super().__init__(io.BytesIO(data))
        self._arrays = arrays
        self.dims: list[Dim] = []  # Blank until the rest has been read.

    def persistent_load(self, number: tuple[bool, int]) -> Any:
        is_dim, position = number
        if is_dim and position == len(self.dims):
            self.dims.append(Dim())
        return self.dims[position] if is_dim else self._arrays[position]


@collector_paused()
def reduced(
    build: Callable[..., Any], definition: tuple[Any, ...], *outside: Any
) -> tuple[Any, ...]:
    """What `__reduce__` returns for `build(*outside, *definition)`.

    The caller's own pickler gets `outside`, as it may be one that takes lambdas.
    """
    writer = _Writer(file := io.BytesIO())
    writer.dump((build, definition))
    for dim in writer.dims:  # Each may add those that it comes from.
        writer.dump([getattr(dim, field) for field in _DIM_FIELDS])
    blocks, layouts = _as_blocks(writer.arrays)
    return restored, (__version__, file.getvalue(), blocks, list(map(tuple, layouts)), *outside)


@collector_paused()
def restored(version: str, *parts: Any) -> Any:
    """Pickles of every version name this function, so it keeps its place and first parameter."""
    if version != __version__:
        raise pickle.UnpicklingError(
            f"the model was pickled by tentacl {version}, but this is {__version__}; a pickle is "
            "only for sending a model to the same version, so load or compile it again"
        )
    data, blocks, layouts, *outside = parts
    reader = _Reader(data, [_array(blocks, layout) for layout in layouts])
    build, definition = reader.load()
    for dim in reader.dims:
        for field, item in zip(_DIM_FIELDS, reader.load(), strict=True):
            setattr(dim, field, item)
    return build(*outside, *definition)
