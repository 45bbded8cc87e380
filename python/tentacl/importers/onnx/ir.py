"""An ONNX file as plain Python objects, so that the protobuf and its copy of the weights can go."""

import graphlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from tentacl._core.errors import ModelError, UnsupportedError
from tentacl.graph import limits
from tentacl.graph.demands import extent
from tentacl.graph.text import printable
from tentacl.importers.replay import IS_LFS_POINTER, LFS_POINTER, Declared

_TYPES = frozenset(
    getattr(TensorProto, name)
    for name in """BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT16 BFLOAT16 FLOAT
    DOUBLE""".split()
)


class Refused(NamedTuple):
    """In place of a tensor that tentacl cannot hold. Any node that reads it is unsupported."""

    reason: str


class Reference(NamedTuple):
    """In a function's body, an attribute of the node that calls it."""

    name: str


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    domain: str
    name: str
    inputs: tuple[str, ...]  # One that is left out is "".
    outputs: tuple[str, ...]
    attributes: dict[str, Any]

    @property
    def label(self) -> str:
        return f"{self.domain}.{self.op}" if self.domain else self.op

    @property
    def graphs(self) -> list["Graph"]:
        return [x for x in self.attributes.values() if isinstance(x, Graph)]

    def names_read(self) -> Iterator[str]:
        yield from self.inputs
        for graph in self.graphs:
            yield from graph.outputs
            for node in graph.nodes:
                yield from node.names_read()


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    nodes: list[Node]
    constants: dict[str, NDArray[Any] | Refused]


class Function(NamedTuple):
    graph: Graph
    defaults: dict[str, Any]
    opsets: dict[str, int]


def dtype_of(code: int) -> np.dtype[Any]:
    if code in _TYPES:
        return helper.tensor_dtype_to_np_dtype(code)
    if code not in TensorProto.DataType.values() or code == TensorProto.UNDEFINED:
        raise ModelError(f"{code} is no data type")
    raise UnsupportedError(f"the data type {TensorProto.DataType.Name(code)} is not supported")


def overloaded(name: str, overload: str) -> str:
    return f"{name}:{overload}" if overload else name


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(proto: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {domain_of(each.domain): each.version for each in proto.opset_import}


def declared(info: onnx.ValueInfoProto) -> Declared:
    """The dtype is `object` for anything but a tensor of a supported type."""
    tensor = info.type.tensor_type
    dtype = dtype_of(tensor.elem_type) if tensor.elem_type in _TYPES else np.dtype(object)
    shape = tuple(
        size.dim_value
        if size.HasField("dim_value") and size.dim_value >= 0
        else printable(size.dim_param) or None
        for size in tensor.shape.dim
    )
    return Declared(info.name, shape if tensor.HasField("shape") else None, dtype)


def _check_shape(name: str, shape: Sequence[int]) -> None:
    limits.RANK.check(len(shape))
    if min(shape, default=0) < 0:
        raise ModelError(f"tensor {name!r} has the shape {list(shape)}")


def _in_order(nodes: list[Node]) -> list[Node]:
    """The standard wants nodes sorted, but files rely on runtimes that take any order."""
    positions = {name: i for i, node in enumerate(nodes) for name in node.outputs if name}
    needs = [{positions[x] for x in node.names_read() if x in positions} for node in nodes]
    if all(max(each, default=-1) < i for i, each in enumerate(needs)):
        return nodes
    try:
        return [nodes[i] for i in graphlib.TopologicalSorter(dict(enumerate(needs))).static_order()]
    except graphlib.CycleError:
        raise ModelError("its nodes form a cycle") from None


class Reader:
    """Converts protobufs. `path` is the model's, beside which external data lies."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._files = path, set[tuple[int, int]]()
        self._nodes = limits.Budget(limits.NODES)
        self._copied = limits.Budget(limits.BUFFER_BYTES)
        self._constants = limits.Budget(limits.CONSTANT_BYTES)

    @property
    def weight_bytes(self) -> int:
        return self._constants.scale.weights

    def _add_weights(self, size: int) -> None:
        self._constants.scale = self._copied.scale = limits.Scale(self.weight_bytes + size)

    def graph(self, proto: onnx.GraphProto) -> Graph:
        self._nodes.spend(len(proto.node))
        constants = {each.name: self.tensor(each) for each in proto.initializer}
        constants |= {each.values.name: self._sparse(each) for each in proto.sparse_initializer}
        return Graph(
            tuple(each.name for each in proto.input),
            tuple(each.name for each in proto.output),
            _in_order([self._node(each) for each in proto.node]),
            constants,
        )

    def function(self, proto: onnx.FunctionProto) -> Function:
        self._nodes.spend(len(proto.node))
        nodes = [self._node(each) for each in proto.node]
        defaults = {each.name: self.attribute(each) for each in proto.attribute_proto}
        graph = Graph(tuple(proto.input), tuple(proto.output), nodes, {})
        return Function(graph, defaults, opsets_of(proto))

    def tensor(self, proto: TensorProto) -> NDArray[Any] | Refused:
        try:
            dtype = dtype_of(proto.data_type)
        except UnsupportedError as error:
            return Refused(str(error))
        _check_shape(proto.name, proto.dims)
        try:
            if proto.data_location == TensorProto.EXTERNAL:
                return self._external(proto, dtype).reshape(tuple(proto.dims))
            array = numpy_helper.to_array(proto)
        except ModelError:
            raise
        except (OSError, RuntimeError) as error:  # The second is for a cycle of links.
            raise ModelError(
                f"the data of tensor {proto.name!r} cannot be read: {printable(error)}"
            ) from None
        except (ValueError, OverflowError) as error:
            raise ModelError(
                f"the data of tensor {proto.name!r} does not fit it: {printable(error)}"
            ) from None
        self._add_weights(array.nbytes)
        self._constants.expect(extent(array.shape))  # An empty one may have any other sizes.
        return array

    def attribute(self, proto: AttributeProto) -> Any:
        if proto.ref_attr_name:
            return Reference(proto.ref_attr_name)
        return self._converted(helper.get_attribute_value(proto))

    def _converted(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self._converted, value))
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        if isinstance(value, TensorProto):
            return self.tensor(value)
        if isinstance(value, onnx.SparseTensorProto):
            return self._sparse(value)
        if isinstance(value, onnx.GraphProto):
            return self.graph(value)
        return value if isinstance(value, int | float) else Refused("an attribute has no value")

    def _node(self, proto: onnx.NodeProto) -> Node:
        # Protobuf gives bytes for a string that is not UTF-8.
        if not (isinstance(proto.op_type, str) and isinstance(proto.domain, str)):
            raise ModelError("the name of an operator is not text")
        op = overloaded(proto.op_type, proto.overload)
        attributes = {each.name: self.attribute(each) for each in proto.attribute}
        name = proto.name or next(iter(proto.output), "")
        inputs, outputs = tuple(proto.input), tuple(proto.output)
        return Node(op, domain_of(proto.domain), name, inputs, outputs, attributes)

    def _sparse(self, proto: onnx.SparseTensorProto) -> NDArray[Any] | Refused:
        values, indices = self.tensor(proto.values), self.tensor(proto.indices)
        if isinstance(values, Refused) or isinstance(indices, Refused):
            return Refused("a sparse tensor has an unsupported data type")
        _check_shape(proto.values.name, proto.dims)
        self._constants.spend(extent(proto.dims) * values.itemsize)
        if indices.dtype.kind != "i" or indices.min(initial=0) < 0:
            raise ModelError(f"the indices of sparse tensor {proto.values.name!r} are not valid")
        if (
            indices.shape not in (values.shape, (*values.shape, len(proto.dims)))
            or values.ndim != 1
        ):
            raise ModelError(f"sparse tensor {proto.values.name!r} needs an index for each value")
        dense = np.zeros(tuple(proto.dims), values.dtype)
        if indices.ndim == 1:
            dense.reshape(-1)[indices] = values
        else:
            dense[tuple(indices.T)] = values
        return dense

    def _external(self, proto: TensorProto, dtype: np.dtype[Any]) -> NDArray[Any]:
        fields = {entry.key: entry.value for entry in proto.external_data}
        location = fields.get("location", "")
        what = f"tensor {proto.name!r} has its data in {location!r}"
        if self._path is None:
            raise ModelError(f"{what}, so the model must be loaded by its path")
        folder = self._path.parent.resolve()
        file = (folder / location).resolve()
        # A download cache may hold both files as links into one other folder.
        is_beside_target = file.parent == self._path.resolve().parent
        is_relative = not Path(location).is_absolute() and ".." not in Path(location).parts
        if not is_relative or not (file.is_relative_to(folder) or is_beside_target):
            raise ModelError(f"{what}, which is outside the model's folder")
        if not file.is_file():
            raise ModelError(f"{what}, which is missing")
        with file.open("rb") as stream:
            if stream.read(len(LFS_POINTER)) == LFS_POINTER:
                raise ModelError(f"{what}, which {IS_LFS_POINTER}")
        offset, count = int(fields.get("offset", 0)), math.prod(proto.dims)
        size, status = count * dtype.itemsize, file.stat()
        if not 0 <= offset <= status.st_size - size or int(fields.get("length", size)) != size:
            raise ModelError(f"{what}, which does not hold {size} bytes at offset {offset}")
        if (status.st_dev, status.st_ino) not in self._files:  # Tensors may overlap.
            self._files.add((status.st_dev, status.st_ino))
            self._add_weights(status.st_size)
        self._copied.spend(extent(proto.dims) * dtype.itemsize)
        return np.fromfile(file, dtype, count, offset=offset)
