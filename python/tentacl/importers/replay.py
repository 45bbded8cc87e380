"""One pass over a model file, which calls tentacl's functions on the values of a network.

Where the file needs a number that only a run knows, there are three ways, from best to worst:

- a size may stay a Dim, even if it comes from data (`sizes`);
- a branch or a loop on computed data becomes a node (control.py);
- a rank, an axis or a branch that the inputs decide is taken from a real call (`known`, or any use
  of a Dim as a Python number). The result then has a guard, and serves only calls that agree.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tentacl._core.dims import Dim, Size, Sizes, dims_in
from tentacl._core.errors import ModelError, UnsupportedError
from tentacl._core.native import Tensor, well_stored
from tentacl.graph import limits
from tentacl.graph.demands import MISFITS, SMALL_SIZE, bytes_of, check_demands, extent, nbytes
from tentacl.graph.graph import Node
from tentacl.graph.interface import Inputs
from tentacl.graph.network import DeclaredShape, Network
from tentacl.graph.text import printable
from tentacl.graph.value import Value
from tentacl.importers.folding import MAX_SYMBOLIC_SIZE, FoldingGraph, Symbolic, objects
from tentacl.ops.reduction import cumsum

LFS_POINTER = b"version https://git-lfs"  # How one starts.
IS_LFS_POINTER = "is a Git LFS pointer; fetch the real file with `git lfs pull`"
_MAX_DEPTH = 32  # Of shape arithmetic on an input's values.
_MAX_UNROLLED_OPERATORS = 2048


class Declared(NamedTuple):
    """An input or an output, as the file states it. The shape is None if it gives no rank.

    The dtype is `object` for a type that tentacl does not have.
    """

    name: str
    shape: DeclaredShape | None
    dtype: np.dtype[Any]


class Source(Protocol):
    """A parsed model file."""

    inputs: list[Declared]
    outputs: list[Declared]
    weight_bytes: int  # As they are stored.

    def operators(self) -> Counter[str]:
        """Count the operators, those of subgraphs too."""

    def replay(self, replay: "Replay") -> Sequence[Value | None]:
        """Return the outputs. One is None if it depends on a failed `attempt`."""


class NeedsCall(Exception):
    """The file cannot be replayed without the inputs of a call."""


def symbols_in(structure: object) -> Iterator[Dim]:
    """Yield the Dims that others are derived from."""
    pending, seen = list(dims_in(structure)), set[Dim]()
    while pending:
        if (dim := pending.pop()) not in seen:
            seen.add(dim)
            pending += dim.inputs
            if dim.function is None:
                yield dim


def elements_of(x: Any) -> list[Any]:
    return list((x.numpy() if isinstance(x, Tensor) else x).ravel().tolist())


@contextmanager
def blaming(subject: str, kind: type[ValueError] = ModelError) -> Iterator[None]:
    """Report what nonsense in a file leads to as one kind of error, which is safe to print."""
    try:
        yield
    except ModelError as error:
        error.args = (printable(error),)
        raise
    except MISFITS as error:
        # A traceback prints the cause too.
        cause = error if str(error).isprintable() else None
        raise kind(printable(f"{subject}{error}")) from cause


class Replay:
    def __init__(
        self, inputs: Sequence[Declared], call: Sequence[Any] | None, weight_bytes: int
    ) -> None:
        self.graph = FoldingGraph(scale=limits.Scale(weight_bytes, nbytes(call or ())))
        self.operator_budget = limits.Budget(limits.NODES)
        self._outermost_loop: float | None = None  # The operators that were replayed before it.
        self.network = Network(self.graph)
        self.refusals: Counter[tuple[str, str]] = Counter()
        values, declared_bytes = {}, limits.Budget(limits.INPUT_BYTES)
        for i, (name, shape, dtype) in enumerate(inputs):
            shape = [None] * call[i].ndim if shape is None and call is not None else shape
            if dtype.hasobject:
                self.refuse(f"input {name!r}", "it is not a tensor of a supported type")
            limits.RANK.check(len(shape or ()))
            if call is None:
                fixed = [size for size in shape or () if isinstance(size, int)]
                declared_bytes.spend(extent(fixed) * dtype.itemsize)
            with blaming(f"input {name!r} is not valid: "):
                values[name] = self.network.input(
                    name, shape or (), "f4" if dtype.hasobject else dtype
                )
        self.declared = Inputs(values)
        self.needs_call = call is None and any(port.shape is None for port in inputs)
        # None, like the results of a failed attempt, while a rank is unknown.
        is_blocked = self.needs_call or self.refusals
        self.inputs = {name: None if is_blocked else x for name, x in values.items()}
        self.guards: dict[Dim, Any] = {}
        # The Dims that stand for the elements of small inputs, by the input's position.
        self.elements: dict[int, tuple[Dim, ...]] = {}
        self.is_in_body = False  # Of a branch or a loop that is a node.
        self._call = call
        self._positions = {value: i for i, value in enumerate(values.values())}
        self._read: set[int] = set()
        self._decided: dict[Value, Symbolic | None] = {}
        self._given = Sizes() if call is None else self.declared.sizes(call)
        self._decided_by_inputs = set(dims_in(tuple(x.shape for x in values.values())))
        self._from_data: set[Dim] = set()

    def attempt[T](self, op: str, name: str, function: Callable[[], T]) -> T | None:
        """Replay one operator. None if it cannot be now; the replay goes on to find all such."""
        self.operator_budget.spend(1)
        try:
            with self.blaming(f"{op} {name!r}"):
                return function()
        except UnsupportedError as error:
            self.refuse(op, str(error))
        except NeedsCall:
            self.needs_call = True
        return None

    def blaming(self, subject: str) -> AbstractContextManager[None]:
        """With a call, its inputs may be at fault and not the file."""
        return blaming(
            f"{subject} is not valid: ", ModelError if self._call is None else ValueError
        )

    @contextmanager
    def looping(self) -> Iterator[None]:
        outer = self._outermost_loop
        self._outermost_loop = self.operator_budget.spent if outer is None else outer
        try:
            yield
        finally:
            self._outermost_loop = outer

    @property
    def may_unroll(self) -> bool:
        """Loops in a loop share one allowance, or their nodes would multiply."""
        start = self._outermost_loop
        return start is None or self.operator_budget.spent - start < _MAX_UNROLLED_OPERATORS

    def refuse(self, op: str, reason: str) -> None:
        self.refusals[printable(op), printable(reason)] += 1

    def constant(self, data: Any, dtype: DTypeLike | None = None) -> Value:
        """Return a constant. An array is not copied, and must never change."""
        array = np.asarray(data, dtype)
        is_readable = array.flags.aligned and array.dtype.isnative
        return self.graph.constant(array if is_readable else well_stored(array))

    def full(self, shape: Sequence[Size], value: Any, dtype: DTypeLike) -> Value:
        return self.graph.value_for(value, dtype).broadcast_to(shape)

    def arange(self, count: Size, dtype: DTypeLike = "int64") -> Value:
        if isinstance(count, int):
            self.graph.constant_budget.spend(max(count, 0) * 8)
            return self.constant(np.arange(count).astype(dtype, copy=False))
        positions: Value = cumsum(self.full([count], 1, "int32"), 0, "int32") - 1
        return positions.astype(dtype)

    def sizes(self, value: Value) -> Any:
        """Return a small tensor's elements as nested lists of numbers and Dims, or as one such."""
        _check_list(value)
        if value.constant is not None:
            return value.constant.tolist()
        items = self.decided(value)
        if items is None:
            items = self._symbols_for(value)
            self.graph.append(self._reading(value, items))
            self._keep_decided(value, items)
        for position, symbols in self.elements.items():
            if position not in self._read and set(symbols_in(tuple(items.flat))) & set(symbols):
                self._read.add(position)
                source = list(self._positions)[position]
                self.graph.first_nodes.append(self._reading(source, objects(symbols)))
        return items.tolist()

    def _keep_decided(self, value: Value, items: Symbolic) -> None:
        """Put back the pieces of a vector that are known, where data decides only the others."""
        joining = self.graph.producer(value, "concatenate") if value.ndim == 1 else None
        start = 0
        for piece in joining.operands if joining else ():
            end = start + int(piece.size)
            if (own := self.graph.items_of(piece)) is not None:
                items[start:end] = own
            start = end

    def is_from_data(self, size: Size) -> bool:
        """Whether a size from `sizes` may be any number, and not just some tensor's size."""
        return not self._from_data.isdisjoint(symbols_in(size))

    def known(self, value: Value, what: str) -> NDArray[Any]:
        """Return a tensor that decides a rank, an axis or the like."""
        _check_list(value)
        if value.constant is not None:
            return value.constant
        if (items := self.decided(value)) is None:
            raise UnsupportedError(f"{what} must not depend on computed data")
        numbers = [self.number(x) if isinstance(x, Dim) else x for x in items.flat]
        return np.array(numbers, value.dtype).reshape(items.shape)

    def can_know(self, structure: object) -> bool:
        """Whether `number` takes all the Dims in nested tuples."""
        return self._decided_by_inputs.issuperset(symbols_in(structure))

    def number(self, dim: Dim) -> Any:
        """Return what a Dim is in this call, and guard it."""
        if not self.can_know(dim):
            raise UnsupportedError("it needs a size that depends on computed data")
        if self._call is None:
            raise NeedsCall
        self.guards[dim] = self._given[dim]
        return self.guards[dim]

    def decided(self, value: Any, depth: int = 0) -> Symbolic | None:
        """Return a tensor's elements, if shapes and small inputs alone decide them."""
        if (items := self.graph.items_of(value)) is not None:
            return items
        if (position := self._positions.get(value)) is not None:
            # A vector's length is worth a guard, since it is often a rank.
            if not (value.is_static or value.ndim == 1) or value.size > MAX_SYMBOLIC_SIZE:
                return None
            if position not in self.elements:
                symbols = self.elements[position] = tuple(self._symbols_for(value).flat)
                self._decided_by_inputs.update(symbols)
                if self._call is not None:
                    self._given.update(zip(symbols, elements_of(self._call[position]), strict=True))
            return objects(self.elements[position]).reshape([int(size) for size in value.shape])
        node = self.graph.producers.get(value)
        if node is None or depth == _MAX_DEPTH or not value.is_static:
            return None
        if value not in self._decided:
            self._decided[value] = None
            if all(x.is_static for x in node.values):
                operands = [self.decided(x, depth + 1) for x in node.operands]
                self._decided[value] = self.graph.apply(node, operands)
        return self._decided[value]

    def _symbols_for(self, value: Value) -> Symbolic:
        shape = [int(size) for size in value.shape]
        limits.LIST.check(extent(shape))
        symbols = [Dim() for _ in range(int(np.prod(shape)))]
        for symbol in symbols:
            symbol.integral = value.dtype.kind in "iu"
        self._from_data.update(symbols)
        return objects(symbols).reshape(shape)

    def _reading(self, value: Value, symbols: Symbolic) -> Node:
        return Node("read", (value,), {"bodies": (), "symbols": tuple(symbols.flat)}, ())

    def check_demands(self, outputs: Sequence[Value]) -> None:
        """Raise if this call would pass a limit, or without one, if even small inputs would."""
        inputs = self.declared.values.values()
        sizes = Sizes(dict.fromkeys(dims_in(tuple(x.shape for x in inputs)), SMALL_SIZE))
        sizes.update(self._given)
        scale = self.graph.scale._replace(inputs=sum(bytes_of(x, sizes) for x in inputs))
        check_demands(self.graph.nodes, outputs, sizes, scale)

    def check(self) -> None:
        """Raise one error for all that has been refused."""
        if self.refusals:
            lines = [
                f"  {op} ({count} {'node' if count == 1 else 'nodes'}): {reason}"
                for (op, reason), count in sorted(self.refusals.items())
            ]
            raise UnsupportedError("\n".join(["the model has unsupported operators:", *lines]))


def _check_list(value: Value) -> None:
    if value.constant is not None:
        limits.LIST.check(extent(value.constant.shape))
