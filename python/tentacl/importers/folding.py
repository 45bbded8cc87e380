"""A graph that works out at once whatever is known before a run: constants, and shape arithmetic.

Model files compute shapes with ordinary operators on small integer tensors. Such a tensor is held
here as an array of numbers and Dims, and gets nodes only if it is used as data.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tentacl._core.dims import Dim, Sizes, derive, dims_in
from tentacl._core.native import call
from tentacl.graph import limits
from tentacl.graph.demands import extent, inner_steps
from tentacl.graph.graph import CONTROL, Graph, Node
from tentacl.graph.passes.constants import evaluate, view_of
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS

type Symbolic = NDArray[Any]  # Of Python objects.
MAX_SYMBOLIC_SIZE = 64
# Python's integers never wrap, so a product of more sizes is left to the core, whose do.
_MAX_DEGREE = 16

# On integers these keep a form in which equal sizes are recognised.
_INTEGER_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": operator.floordiv,
    "negative": operator.neg,
    "astype": lambda x: x,
}


def objects(items: Any) -> Symbolic:
    return np.array(items.tolist() if isinstance(items, np.ndarray) else items, object)


def _wrapped(number: Any, dtype: np.dtype[Any]) -> Any:
    """What is left of a Python integer in a tensor's type."""
    if type(number) is not int or dtype.kind not in "iu":
        return number
    return np.array(number % 2**64, "uint64").astype(dtype).item()


def _scalar_call(op: str, parameters: Any, dtypes: Any, *items: Any) -> Any:
    operands = tuple(
        x if d is None else np.asarray(_wrapped(x, d), d)
        for x, d in zip(items, dtypes, strict=True)
    )
    return call(op, operands, None, "cpu", dict(parameters)).item()


def is_chosen(number: object) -> bool:
    """Whether it is one of two numbers, and only a run knows which."""
    return isinstance(number, Dim) and number.function is _scalar_call and number.args[0] == "where"


def _bytes(value: Any) -> int:
    size: int = extent(value.shape) * value.dtype.itemsize
    return size


def _copies(view: Node) -> bool:
    """Whether a view of a constant may need memory of its own."""
    array = view.operands[0].constant
    if view.op != "reshape":
        return False
    return array is None or not array.flags.c_contiguous


@dataclass(eq=False)
class FoldingGraph(Graph):
    scale: limits.Scale = field(default_factory=limits.Scale)
    symbolic: dict[Value, Symbolic] = field(default_factory=dict)
    first_nodes: list[Node] = field(default_factory=list)  # To go before all others.
    _with_nodes: dict[Value, Symbolic] = field(default_factory=dict)
    _sizes: set[Dim] = field(default_factory=set)  # Of tensors, so not negative.
    _degrees: dict[Any, int] = field(default_factory=dict)  # Of Dims, as polynomials in sizes.
    _fixed: set[Value] = field(default_factory=set)  # Constants, once the passes have run.
    _packed: set[Value] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.node_budget = limits.Budget(limits.NODES)
        self.constant_budget = limits.Budget(limits.CONSTANT_BYTES, self.scale)
        self._work_budget = limits.Budget(limits.FOLDING_WORK, self.scale)
        self._step_budget = limits.Budget(limits.STEPS, self.scale)

    def value_for(self, items: Any, dtype: DTypeLike) -> Value:
        """Return a tensor of numbers and Dims."""
        array = objects(items)
        value = Value(self, array.shape, np.dtype(dtype))
        self._assign(value, array)
        return value

    def shape_of(self, value: Value, dtype: DTypeLike) -> Value:
        self._sizes.update(dims_in(value.shape))
        return self.value_for(value.shape, dtype)

    def is_size(self, number: object) -> bool:
        """Whether it is the dynamic size of some tensor."""
        return isinstance(number, Dim) and number in self._sizes

    def items_of(self, operand: Any) -> Symbolic | None:
        """Return the elements of a small operand, if they are known as numbers and Dims."""
        if not isinstance(operand, Value):
            return objects(operand)
        if operand.constant is not None and operand.constant.size <= MAX_SYMBOLIC_SIZE:
            return objects(operand.constant)
        return self.symbolic.get(operand, self._with_nodes.get(operand))

    def as_data(self, operand: Any) -> Any:
        """Return the operand in a form that nodes can read."""
        if not isinstance(operand, Value) or operand not in self.symbolic:
            return operand
        pieces = []
        for item in self.symbolic[operand].flat:
            if isinstance(item, Dim):
                scalar, piece = Value(self, (), operand.dtype), Value(self, (1,), operand.dtype)
                number = (
                    derive(_wrapped, item, operand.dtype, integral=item.integral)
                    if item.function
                    else item
                )
                super().append(Node("astype", (number,), {"dtype": operand.dtype}, (scalar,)))
                super().append(Node("reshape", (scalar,), {}, (piece,)))
                pieces.append(piece)
            else:
                pieces.append(self.constant(np.array([item], operand.dtype)))
        whole = pieces[0] if len(pieces) == 1 else self.add("concatenate", pieces, {"axis": 0})[0]
        result = whole.reshape(operand.shape)
        self._with_nodes[result] = self.symbolic[operand]
        return result

    def add(self, op: str, operands: Sequence[Any], given: dict[str, Any]) -> tuple[Value, ...]:
        try:
            return super().add(op, operands, given)
        except ValueError:
            if all(x.is_static for x in operands if isinstance(x, Value)):
                raise
        # No rule was found for dynamic sizes, so the graph will serve only those of one call.
        fixed = [
            x.reshape(list(map(int, x.shape))) if isinstance(x, Value) else x for x in operands
        ]
        return super().add(op, fixed, given)

    def _charge(self, node: Node) -> None:
        """Count what a node takes before any run, ahead of taking it."""
        self.node_budget.spend(1)
        for result in node.results:
            limits.RANK.check(result.ndim)
        values, definition = node.values, node.definition
        if definition:
            self._step_budget.spend(inner_steps(node, definition, Sizes()))
        if node.op not in VIEWS and not (definition and definition.is_elementwise):
            # A kernel may pack a constant, and then a broadcast one takes its full size.
            for x in values:
                if x.constant is not None and 0 in x.constant.strides and x not in self._packed:
                    self._packed.add(x)
                    self.constant_budget.spend(x.constant.nbytes)
        is_fixed = all(x.constant is not None or x in self._fixed for x in values)
        if not is_fixed or node.op in CONTROL or not all(x.is_static for x in node.results):
            return
        self._fixed.update(node.results)
        size = sum(map(_bytes, node.results))
        if node.op in VIEWS and not _copies(node):
            self.constant_budget.limit.check(size, self.scale)
            return
        self.constant_budget.spend(size)
        self._work_budget.spend(sum(map(_bytes, values)) + (definition.flops if definition else 0))

    def _must_wait(self, node: Node) -> bool:
        """Near the limit, large results are left to the passes, so that a refusal comes quickly."""
        if self.constant_budget.spent < self.constant_budget.limit.at(self.scale) // 4:
            return False
        is_fixed = node.op not in CONTROL and node.result in self._fixed
        return is_fixed and _bytes(node.result) > limits.LIST.base * 8

    def append(self, node: Node) -> None:
        self._charge(node)
        # Quantised weights stay as they are until the passes have seen what reads them.
        folds = node.op != "dequantize" and not self._must_wait(node)
        if folds and (arrays := evaluate(node)) is not None:
            for result, array in zip(node.results, arrays, strict=True):
                result.constant = self.constant(array).constant
            return
        if not self.symbolic.keys().isdisjoint(node.values):
            items = self.apply(node, list(map(self.items_of, node.operands)))
            if items is not None:
                self._assign(node.result, items)
                return
            node.operands = tuple(map(self.as_data, node.operands))
        super().append(node)

    def apply(self, node: Node, operands: list[Any]) -> Symbolic | None:
        """Return a node's result from its operands' items; None unless that is simple."""
        if node.op in CONTROL or len(node.results) > 1 or any(x is None for x in operands):
            return None
        result, parameters = node.result, node.parameters
        if not result.is_static or result.size > MAX_SYMBOLIC_SIZE:
            return None
        if list(dims_in(tuple(parameters.values()))):
            return None
        if node.op in VIEWS:
            return np.asarray(view_of(node, operands[0]), object)
        if node.op == "concatenate":
            return objects(np.concatenate(operands, parameters["axis"]))
        if node.op == "take" and (indices := node.operands[1].constant) is not None:
            return objects(np.take(operands[0], indices, parameters["axis"]))
        if node.op in ("prod", "sum") and result.size == 1 and result.dtype.kind in "iu":
            total = (math.prod if node.op == "prod" else sum)(operands[0].flat)
            return objects(total).reshape(result.shape)
        if node.definition is None or not node.definition.is_elementwise or node.op == "prelu":
            return None
        items = [self._elementwise(node, *each) for each in np.broadcast(*operands)]
        return objects(items).reshape(result.shape)

    def _elementwise(self, node: Node, *items: Any) -> Any:
        dtypes = tuple(x.dtype if isinstance(x, Value) else None for x in node.operands)
        is_integer = node.result.dtype.kind in "iu"
        is_plain = is_integer and all(x.dtype.kind in "iu" for x in node.values)
        is_plain &= node.result.dtype.itemsize >= 4 and node.parameters.keys() <= {"dtype"}
        if is_plain and node.op in _INTEGER_ARITHMETIC and Dim in map(type, items):
            degrees = [self._degrees.get(x, 1) for x in items if type(x) is Dim]
            if (degree := (sum if node.op == "multiply" else max)(degrees)) <= _MAX_DEGREE:
                number = _INTEGER_ARITHMETIC[node.op](*items)
                self._degrees.setdefault(number, degree)
                return number
        if node.op == "where" and not isinstance(items[0], Dim):
            return items[1 if items[0] else 2]
        is_negative = any(type(x) is int and x < 0 for x in items)
        if node.op == "equal" and is_negative and any(map(self.is_size, items)):
            return False
        parameters = tuple(node.parameters.items())
        return derive(_scalar_call, node.op, parameters, dtypes, *items, integral=is_integer)

    def _assign(self, value: Value, items: Symbolic) -> None:
        if Dim in map(type, items.flat):
            self.symbolic[value] = items
        else:
            value.constant = self.constant(
                np.array(items.tolist(), value.dtype).reshape(items.shape)
            ).constant
