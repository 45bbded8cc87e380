"""Reads a flatbuffer through the `tflite` package's accessors, and checks what they do not."""

import re
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import flatbuffers  # type: ignore[import-untyped]
import numpy as np
import tflite  # type: ignore[import-untyped]
from numpy.typing import NDArray

from tentacl._core.errors import ModelError
from tentacl._core.imports import importing
from tentacl.graph import limits
from tentacl.graph.demands import MISFITS, extent
from tentacl.importers.nesting import LOOP_REPLAYS, check_nesting
from tentacl.importers.tflite.storage import Compressed, Sparsity, dense
from tentacl.importers.tflite.structure import (
    File,
    Operator,
    Quantization,
    Signature,
    Subgraph,
    Tensor,
)

_SCHEMA_VERSION = 3
_TABLE_BYTES = 32  # Charged for each. The least is 8: its offset, and that of its directory.
# Stands in for the scale of a channel whose weights are all zero.
_TINY_SCALE = 1e-30
# The accessors follow offsets unchecked, and a wrong one fails in any of these ways.
_MISREADINGS = (*MISFITS, struct.error, ImportError)


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


_OPERATORS, _TYPES = _names(tflite.BuiltinOperator), _names(tflite.TensorType)
_OPTIONS, _MORE_OPTIONS = _names(tflite.BuiltinOptions), _names(tflite.BuiltinOptions2)
_INDEX_VECTORS = _names(tflite.SparseIndexVector)


class _Schema(NamedTuple):
    """What the `tflite` package knows of one kind of table."""

    accessor: Any
    getters: dict[str, Callable[[Any], Any]]  # By the field's name.
    slots: int


@cache
def _schema(name: str) -> _Schema:
    module = import_module(f"tflite.{name}")
    accessor, builder = getattr(module, name), flatbuffers.Builder(0)
    fields = [
        key.removeprefix(f"{name}Add") for key in vars(module) if key.startswith(f"{name}Add")
    ]
    getters = {
        re.sub("(?<=.)(?=[A-Z])", "_", field).lower(): getattr(accessor, f"{field}AsNumpy", None)
        or getattr(accessor, field)
        for field in fields
    }
    getattr(module, f"{name}Start")(builder)
    return _Schema(accessor, getters, len(builder.current_vtable))


def _slot(index: int) -> int:
    """The place of a field in a table's directory, after the two sizes."""
    return 4 + 2 * index


def _has_newer_fields(table: Any) -> bool:
    """Whether a table sets a field that was added to the schema after the package was made."""
    raw = table._tab
    directory = raw.Pos - raw.Get(flatbuffers.number_types.SOffsetTFlags, raw.Pos)
    end = raw.Get(flatbuffers.number_types.VOffsetTFlags, directory)
    newer = raw.Bytes[directory + _slot(_schema(type(table).__name__).slots) : directory + end]
    return bool(newer.strip(b"\0"))


def _member(name: str, union: Any) -> Any:
    table = _schema(name).accessor()
    table.Init(union.Bytes, union.Pos)
    return table


def _item[T](items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise ModelError(f"it refers to {what} {index}, but has {len(items)}")
    return items[index]


def _dtype(name: str) -> np.dtype[Any] | None:
    if name == "BFLOAT16":
        with importing:
            import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    if name == "INT4":
        return np.dtype("int8")
    return (
        np.dtype(name.lower()) if re.fullmatch(r"BOOL|COMPLEX64|(U?INT|FLOAT)\d+", name) else None
    )


def _blank(tensor: Tensor) -> NDArray[Any]:
    """LiteRT starts an int8 variable at its zero point, and any other at zero bytes."""
    zero = tensor.quantization.zero_point if tensor.quantization and tensor.dtype == "int8" else 0
    return (
        np.full(tensor.shape, zero, tensor.dtype)
        if np.any(zero)
        else np.zeros(tensor.shape, tensor.dtype)
    )


class _Parser:
    def __init__(self, data: bytes) -> None:
        self._data, self._model = data, tflite.Model.GetRootAs(data)
        self._read = limits.Budget(limits.TABLE_BYTES, limits.Scale(len(data)))
        self._copied = limits.Budget(limits.BUFFER_BYTES, limits.Scale(len(data)))
        self._constants = limits.Budget(limits.CONSTANT_BYTES, limits.Scale(len(data)))
        if (version := self._model.Version()) != _SCHEMA_VERSION:
            raise ModelError(f"its schema has version {version}, but must have {_SCHEMA_VERSION}")
        self._buffers = list(map(self._buffer, self._tables(self._model, "Buffers")))
        self._kinds = list(map(self._kind, self._tables(self._model, "OperatorCodes")))

    def file(self) -> File:
        tables = self._tables(self._model, "Subgraphs")
        if not tables:
            raise ModelError("it has no subgraph")
        limits.NODES.check(sum(table.OperatorsLength() for table in tables))
        self._read.expect(
            sum(x.OperatorsLength() + x.TensorsLength() for x in tables) * _TABLE_BYTES
        )
        tensors = [self._tensors(self._tables(table, "Tensors")) for table in tables]
        subgraphs = list(map(self._subgraph, tables, tensors))
        check_nesting(subgraphs, partial(_contents, subgraphs))
        signatures = {
            self._text(table, "signature_key"): self._signature(table, subgraphs, tensors)
            for table in self._tables(self._model, "SignatureDefs")
        }
        return File(subgraphs, signatures)

    def _list(self, vector: Any) -> list[Any]:
        """The accessors give 0 for a vector that is absent."""
        if not isinstance(vector, np.ndarray):
            return []
        self._read.spend(vector.size)
        return list(vector.tolist())

    def _tables(self, parent: Any, field: str) -> list[Any]:
        count = getattr(parent, f"{field}Length")()
        if 4 * count > len(self._data):
            raise ModelError("it is truncated or corrupt")
        self._read.spend(count * _TABLE_BYTES)
        return list(map(getattr(parent, field), range(count)))

    def _text(self, table: Any, field: str) -> str:
        """The accessors cut a string short where the file ends, without a word."""
        raw, getters = table._tab, _schema(type(table).__name__).getters
        place = raw.Offset(_slot(list(getters).index(field)))
        if place and raw.Vector(place) + raw.VectorLen(place) >= len(self._data):
            raise ModelError("it is truncated")
        text: bytes = getters[field](table) or b""
        self._read.spend(len(text))
        return text.decode(errors="replace")

    def _bytes(self, vector: Any, offset: int, size: int) -> NDArray[np.uint8]:
        """A copy of a vector, or of bytes after the flatbuffer. Offsets 0 and 1 mean none."""
        if offset <= 1:
            found = vector if isinstance(vector, np.ndarray) else np.empty(0, np.uint8)
        elif offset + size > len(self._data):
            raise ModelError(f"it is truncated: it has {len(self._data)} of {offset + size} bytes")
        else:
            found = np.frombuffer(self._data, np.uint8, size, offset)
        self._copied.spend(found.size)
        return found.copy()

    def _buffer(self, table: Any) -> NDArray[np.uint8]:
        return self._bytes(table.DataAsNumpy(), table.Offset(), table.Size())

    def _kind(self, table: Any) -> str:
        # Writers fill in either field or both, and BuiltinCode() reads just the old one.
        newer = table._tab.GetSlot(_slot(3), 0, flatbuffers.number_types.Int32Flags)
        code = max(newer, table.DeprecatedBuiltinCode())
        if code != tflite.BuiltinOperator.CUSTOM:
            return _OPERATORS.get(code, f"builtin operator {code}")
        name = self._text(table, "custom_code")
        return f"custom {name}" if not name or name in _OPERATORS.values() else name

    def _tensors(self, tables: list[Any]) -> list[Tensor]:
        tensors = []
        # Only converters that write has_rank tell a scalar from a tensor of unknown rank.
        states_ranks = any(table.HasRank() for table in tables)
        for table in tables:
            name = self._text(table, "name")
            try:
                tensors.append(self._tensor(table, name))
            except ModelError as error:
                raise ModelError(f"tensor {name!r}: {error}") from None
            if states_ranks and not tensors[-1].shape and not table.HasRank():
                tensors[-1].signature = None
        return tensors

    def _tensor(self, table: Any, name: str) -> Tensor:
        shape = tuple(self._list(table.ShapeAsNumpy()))
        sizes = self._list(table.ShapeSignatureAsNumpy()) or shape
        limits.RANK.check(max(len(shape), len(sizes)))
        if min((*shape, *sizes), default=0) < -1:
            raise ModelError(f"its shape is {shape}, with the signature {sizes}")
        signature = tuple(None if size == -1 else size for size in sizes)
        kind = _TYPES.get(table.Type(), f"type {table.Type()}")
        dtype, quantization = _dtype(kind), table.Quantization()
        tensor = Tensor(name, shape, signature, np.dtype("uint8") if dtype is None else dtype)
        tensor.is_variable, tensor.is_resource = table.IsVariable(), kind == "RESOURCE"
        # Buffer 0 is always empty, and need not be there.
        raw = _item(self._buffers, index, "buffer") if (index := table.Buffer()) else None
        if dtype is None:
            if not tensor.is_resource:
                tensor.unsupported = f"{kind} tensors are not implemented"
        elif _has_newer_fields(table):
            tensor.unsupported = "tensors in external buffers are not implemented"
        elif quantization and quantization.DetailsType():
            tensor.unsupported = "only scales per tensor and per channel are implemented"
        else:
            tensor.quantization = quantization and self._quantization(quantization, tensor)
            sparsity = table.Sparsity()
            size = extent(shape) * dtype.itemsize
            if raw is not None and (raw.size or sparsity):
                if sparsity:
                    self._constants.spend(size)
                elif kind in ("INT4", "BOOL"):  # The others are views of their buffers.
                    self._constants.spend(2 * raw.size)
                layout = sparsity and self._sparsity(sparsity)
                tensor.data = dense(raw, shape, dtype, kind == "INT4", layout)
            elif tensor.is_variable or 0 in shape:
                self._constants.expect(size)
                self._constants.spend(size * (0 not in shape))
                tensor.data = _blank(tensor)
        return tensor

    def _quantization(self, table: Any, tensor: Tensor) -> Quantization | None:
        scales = np.array(self._list(table.ScaleAsNumpy()), np.float32)
        if tensor.dtype.kind not in "iu" or not scales.any():
            return None
        zero_points = np.array(self._list(table.ZeroPointAsNumpy()) or [0])
        if zero_points.size not in (1, scales.size):
            raise ModelError(f"it has {scales.size} scales, but {zero_points.size} zero points")
        if scales.size == 1:
            return Quantization(scales.item(), zero_points.item(), None)
        # Old converters gave a bias the axis of its weight.
        axis = 0 if len(tensor.shape) == 1 else table.QuantizedDimension()
        if _item(tensor.shape, axis, "axis") != scales.size:
            raise ModelError(f"it has {scales.size} scales for axis {axis} of {tensor.shape}")
        scales[scales == 0] = _TINY_SCALE
        return Quantization(scales, np.resize(zero_points, scales.size), axis)

    def _sparsity(self, table: Any) -> Sparsity:
        def vector(kind: int, union: Any) -> NDArray[np.int64]:
            values = _member(_INDEX_VECTORS[kind], union).ValuesAsNumpy()
            return np.array(self._list(values), np.int64)

        levels = [
            level.DenseSize()
            if level.Format() == tflite.DimensionType.DENSE
            else Compressed(
                vector(level.ArraySegmentsType(), level.ArraySegments()),
                vector(level.ArrayIndicesType(), level.ArrayIndices()),
            )
            for level in self._tables(table, "DimMetadata")
        ]
        order, blocked = map(self._list, (table.TraversalOrderAsNumpy(), table.BlockMapAsNumpy()))
        return Sparsity(order, blocked, levels)

    def _subgraph(self, table: Any, tensors: list[Tensor]) -> Subgraph:
        inputs, outputs = (
            [_item(tensors, index, "tensor") for index in self._list(indices)]
            for indices in (table.InputsAsNumpy(), table.OutputsAsNumpy())
        )
        operators = [self._operator(each, tensors) for each in self._tables(table, "Operators")]
        written = set(inputs)

        def check_written(used: Sequence[Tensor | None]) -> None:
            for x in used:
                if x and x not in written and x.data is None and not x.unsupported:
                    raise ModelError(f"tensor {x.name!r} is read, but has no data")

        for operator in operators:
            check_written(operator.inputs)
            written.update(operator.outputs)
        check_written(outputs)
        return Subgraph(inputs, outputs, operators)

    def _operator(self, table: Any, tensors: list[Tensor]) -> Operator:
        custom = self._bytes(
            table.CustomOptionsAsNumpy(),
            table.LargeCustomOptionsOffset(),
            table.LargeCustomOptionsSize(),
        )
        operator = Operator(
            _item(self._kinds, table.OpcodeIndex(), "operator code"),
            [
                None if i == -1 else _item(tensors, i, "tensor")
                for i in self._list(table.InputsAsNumpy())
            ],
            [_item(tensors, i, "tensor") for i in self._list(table.OutputsAsNumpy())],
            [_item(tensors, i, "tensor") for i in self._list(table.IntermediatesAsNumpy())],
            {},
            custom.tobytes(),
            {},
        )
        for names, code, union in (
            (_OPTIONS, table.BuiltinOptionsType(), table.BuiltinOptions),
            (_MORE_OPTIONS, table.BuiltinOptions2Type(), table.BuiltinOptions2),
        ):
            if code not in names:
                operator.unsupported = "its options are newer than the tflite package"
            elif code and (options := union()) is not None:
                self._read_options(_member(names[code], options), operator)
        return operator

    def _read_options(self, table: Any, operator: Operator) -> None:
        if _has_newer_fields(table):
            operator.unsupported = "it has an option that is newer than the tflite package"
        for name, getter in _schema(type(table).__name__).getters.items():
            value = getter(table)
            if name.endswith("_subgraph_index"):
                operator.subgraphs[name.removesuffix("_subgraph_index")] = value
                continue
            if isinstance(value, np.ndarray):
                limits.LIST.check(value.size if value.itemsize > 1 else 0)  # Bytes are opaque.
                value = self._list(value)
            if value:
                operator.options[name] = (
                    self._text(table, name) if isinstance(value, bytes) else value
                )

    def _signature(
        self, table: Any, subgraphs: list[Subgraph], tensors: list[list[Tensor]]
    ) -> Signature:
        index = table.SubgraphIndex()
        own = _item(tensors, index, "subgraph")
        inputs, outputs = (
            {
                self._text(entry, "name"): _item(own, entry.TensorIndex(), "tensor")
                for entry in self._tables(table, side)
            }
            for side in ("Inputs", "Outputs")
        )
        return Signature(index, inputs, outputs)


def _contents(
    subgraphs: list[Subgraph], caller: Subgraph
) -> tuple[int, list[tuple[Subgraph, int]]]:
    return len(caller.operators), [
        (_item(subgraphs, index, "subgraph"), LOOP_REPLAYS if operator.kind == "WHILE" else 1)
        for operator in caller.operators
        for index in operator.subgraphs.values()
    ]


def parse(data: bytes) -> File:
    try:
        return _Parser(data).file()
    except ModelError:
        raise
    except _MISREADINGS as error:
        raise ModelError("it is truncated or corrupt") from error
