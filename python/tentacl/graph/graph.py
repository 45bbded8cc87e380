"""A network as a list of nodes, in an order in which they can run."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from tentacl._core.dims import Dim, Size, dims_in, same
from tentacl._core.native import (
    Definition,
    Device,
    Tensor,
    as_array,
    as_dtype,
    call,
    get_device,
    is_automatic,
    is_scalar,
)
from tentacl._core.types import DeviceLike
from tentacl.graph.inference import infer
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS

if TYPE_CHECKING:
    from tentacl.graph.fusion import Fusion

CONTROL = frozenset({"read", "branch", "loop"})  # See flow.py.


@dataclass(eq=False, slots=True)
class Node:
    """One call of an operator. `==` on Values is an operator too, so compare them with `is`."""

    op: str
    operands: tuple[Any, ...]  # Values, scalars and Dims.
    parameters: dict[str, Any]
    results: tuple[Value, ...]
    definition: Definition | None = None  # Unless it is a view, or has Dims.
    # The members of an "elementwise" node, or a product's epilogue.
    fusion: "Fusion | None" = None
    layers: tuple["Node", ...] = ()  # Of a "block".

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def values(self) -> list[Value]:
        return [x for x in self.operands if type(x) is Value]

    @property
    def residual(self) -> Value | None:
        """The operand that a product's epilogue adds."""
        adds = self.fusion and self.op != "elementwise" and len(self.fusion.inputs) == 2
        return self.operands[-1] if adds else None


# Returns what replaces a node's results, or None to keep it.
type Rule = Callable[[Node], Value | Sequence[Value] | None]


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_frozen, value)) if isinstance(value, tuple | list) else value


@dataclass(eq=False)
class Graph:
    inputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    producers: dict[Value, Node] = field(default_factory=dict)
    uses: Counter[Value] = field(default_factory=Counter)  # As of the last prune().
    named_devices: set[Device] = field(default_factory=set)  # By the calls that were traced.
    _constants: WeakValueDictionary[object, Value] = field(default_factory=WeakValueDictionary)
    _bases: dict[Value, Value] = field(default_factory=dict)  # Of views.
    overwritten: dict[Value, Value] = field(default_factory=dict)  # With what was written.

    def constant(self, array: NDArray[Any]) -> Value:
        """Return a value that reads an array, which must be well stored and never change."""
        value = Value(self, array.shape, array.dtype)
        value.constant = array.view()
        value.constant.flags.writeable = False
        return value

    def copy_of(self, data: Any, name: str) -> Value:
        """Return a constant with a copy of the data. Equal ones share their memory."""
        source = data if isinstance(data, Tensor) else as_array(data, name)
        array = call("copy", (source,), None, "cpu")
        array = array.numpy(copy=False) if isinstance(array, Tensor) else array
        raw = array.reshape(-1).view(np.uint8)
        key = (array.shape, array.dtype, raw[:64].tobytes(), raw[-64:].tobytes())
        known = self._constants.get(key)
        if known is None or not (
            raw.size <= 128 or np.array_equal(np.ravel(known.constant).view(np.uint8), raw)  # type: ignore[arg-type]
        ):
            known = self._constants[key] = self.constant(array)
        return known

    def value_of(self, operand: Any, name: str) -> Value:
        """Return a user's operand as a value of this graph."""
        if not isinstance(operand, Value):
            return self.copy_of(operand, name)
        if operand.graph is not self:
            raise ValueError(f"{name}: the values belong to different networks")
        if self.overwritten and self._bases.get(operand, operand) in self.overwritten:
            raise ValueError(
                f"{name}: {operand!r} shares memory with the target of out= or of an operator such "
                "as +=; a traced value never changes, so use that operator's result"
            )
        return operand

    def trace(
        self,
        op: str,
        operands: tuple[Any, ...],
        out: Any,
        device: DeviceLike,
        parameters: dict[str, Any],
    ) -> Any:
        """Record a call of an operator function, and return what that returns."""
        if out is not None and (not isinstance(out, Value) or out.constant is not None):
            raise TypeError(f"{op}: a traced result cannot be written to an array or a constant")
        if device is not None and not is_automatic(device):
            self.named_devices.add(get_device(device))
        given = {
            key: as_dtype(value) if key == "dtype" else _frozen(value)
            for key, value in parameters.items()
            if value is not None or key == "axis"
        }
        traced = [x if is_scalar(x) or type(x) is Dim else self.value_of(x, op) for x in operands]
        results: tuple[Value, ...]
        if op == "reshape":
            results = (traced[0].reshape(given.get("shape", traced[0].shape)),)
        else:
            results = self.add(op, traced, given)
        if out is None:
            return results[0] if len(results) == 1 else results
        if len(results) > 1:
            raise ValueError(f"{op}: it has {len(results)} results, so it takes no out")
        return self._overwrite(op, self.value_of(out, op), results[0])

    def _overwrite(self, op: str, out: Value, result: Value) -> Value:
        if not np.can_cast(result.dtype, out.dtype, "same_kind"):
            raise TypeError(f"{op}: the {result.dtype} result cannot be stored in {out.dtype}")
        result = result.copy() if result in self._bases else result
        result = result if result.dtype == out.dtype else result.astype(out.dtype)
        self.overwritten[self._bases.get(out, out)] = result
        return result if same(result.shape, out.shape) else result.broadcast_to(out.shape)

    def add(self, op: str, operands: Sequence[Any], given: dict[str, Any]) -> tuple[Value, ...]:
        """Append a node for any operator but a view. Its parameters are hashable."""
        described = tuple([(x.shape, x.dtype) if type(x) is Value else x for x in operands])
        is_static = all(x.is_static if type(x) is Value else type(x) is not Dim for x in operands)
        if is_static and next(dims_in(tuple(given.values())), None) is None:
            definition = Definition(op, described, given)
            infos: Any = definition.results
        else:
            definition, infos = None, infer(op, described, tuple(given.items()))
        results = tuple([Value(self, shape, dtype) for shape, dtype in infos])
        self.append(Node(op, tuple(operands), given, results, definition))
        return results

    def view(self, op: str, x: Value, shape: tuple[Size, ...], **parameters: Any) -> Value:
        result = Value(self, shape, self.value_of(x, op).dtype)
        self._bases[result] = self._bases.get(x, x)
        self.append(Node(op, (x,), parameters, (result,)))
        return result

    def redo(self, node: Node, operands: Sequence[Any], /, **changes: Any) -> Value:
        """Append a node like another, but for its operands and any changed parameters."""
        if node.op in VIEWS:
            return self.view(node.op, operands[0], node.result.shape, **node.parameters)
        return self.add(node.op, operands, node.parameters | changes)[0]

    def append(self, node: Node) -> None:
        self.nodes.append(node)
        for result in node.results:
            self.producers[result] = node

    def producer(self, value: object, *ops: str) -> Node | None:
        """Return the node that gives a value, if it is one of these operators."""
        node = self.producers.get(value) if type(value) is Value else None
        return node if node is not None and node.op in ops else None

    def private_producer(self, value: Any, *ops: str) -> Node | None:
        """The same, but only if the value has one use, so that the node can be absorbed."""
        node = self.producer(value, *ops)
        return node if node is not None and self.uses[value] <= 1 else None

    def prune(self) -> None:
        """Drop the nodes that no output depends on, and count the uses of each value."""
        uses, live = dict(Counter(self.outputs)), []
        for node in reversed(self.nodes):
            if not uses.keys().isdisjoint(node.results) or node.op in CONTROL:
                live.append(node)
                for x in node.operands:
                    if type(x) is Value:
                        uses[x] = uses.get(x, 0) + 1
        self.nodes, self.uses, self._bases = live[::-1], Counter(uses), {}
        self.producers = {result: node for node in live for result in node.results}

    def rewrite(self, rule: Rule) -> None:
        """Offer each node in turn to a rule, which may add others in its place."""
        nodes, self.nodes = self.nodes, []
        replaced: dict[Value, Value] = {}
        for node in nodes:
            if replaced:
                node.operands = tuple(
                    [replaced.get(x, x) if type(x) is Value else x for x in node.operands]
                )
            results = rule(node)
            if results is None:
                self.nodes.append(node)
                continue
            for old, new in zip(
                node.results, [results] if isinstance(results, Value) else results, strict=True
            ):
                replaced[old] = new
                self.uses[new] += self.uses[old]
        if replaced:
            self.outputs = [replaced.get(x, x) for x in self.outputs]
            self.prune()

    def extract(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> "Graph":
        """Return a graph of its own, for passes to change, from these inputs to these outputs."""
        graph, twins = Graph(), dict[Value, Value]()

        def twin(x: Any) -> Any:
            if type(x) is not Value:
                return x
            if x not in twins:
                twins[x] = Value(graph, x.shape, x.dtype)
                twins[x].constant = x.constant
            return twins[x]

        graph.inputs, graph.outputs = list(map(twin, inputs)), list(map(twin, outputs))
        graph.nodes = [
            Node(
                node.op,
                tuple(map(twin, node.operands)),
                node.parameters,
                tuple(map(twin, node.results)),
                node.definition,
            )
            for node in self.nodes
        ]
        graph.prune()
        return graph
