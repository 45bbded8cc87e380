"""Subgraphs, and the sequences and optional values that a graph uses inside."""

from collections.abc import Sequence
from typing import Any

import tentacl as tc
from tentacl._core.errors import UnsupportedError
from tentacl.graph import limits
from tentacl.graph.value import Value
from tentacl.importers import control
from tentacl.importers.axes import along
from tentacl.importers.onnx.ir import Graph
from tentacl.importers.onnx.operators.shapes import split_into
from tentacl.importers.onnx.table import Call, operator


def _results(outputs: control.Outputs | None) -> Any:
    return None if outputs is None else tuple(outputs)


@operator("If")
def branch(call: Call, condition: Value, *, then_branch: Graph, else_branch: Graph) -> Any:
    return _results(
        control.branch(
            call.replay,
            condition,
            lambda: call.run(then_branch, ()),
            lambda: call.run(else_branch, ()),
        )
    )


def _indexes_a_sequence(body: Graph) -> bool:
    """Whether it takes the item that the count of trips names."""
    return any(node.op == "SequenceAt" and node.inputs[1] == body.inputs[0] for node in body.nodes)


@operator("Loop")
def loop(call: Call, limit: Any = None, condition: Any = None, *carried: Value, body: Graph) -> Any:
    true = call.replay.constant(True)

    def trip(count: Value, values: Sequence[Value]) -> list[Any]:
        goes_on, *rest = call.run(body, [count, true, *values])
        # With no condition given, the body's is ignored.
        return [true if condition is None and limit is not None else goes_on, *rest]

    first = true if condition is None else condition
    if any(isinstance(x, list) for x in carried) or _indexes_a_sequence(body):
        return _results(control.written_out(call.replay, limit, first, carried, trip))
    return _results(control.loop(call.replay, limit, first, carried, trip))


@operator("Scan")
def scan(
    call: Call,
    *operands: Any,
    body: Graph,
    num_scan_inputs: int,
    scan_input_axes: Any = None,
    scan_input_directions: Any = None,
    scan_output_axes: Any = None,
    scan_output_directions: Any = None,
) -> Any:
    if call.opset < 9:
        raise UnsupportedError("its form before opset 9 is not implemented")
    if not 0 < num_scan_inputs <= len(operands):
        raise ValueError(f"num_scan_inputs is {num_scan_inputs}, but it has {len(operands)} inputs")
    carried, count = operands[:-num_scan_inputs], len(operands) - num_scan_inputs
    zeros = (0,) * max(num_scan_inputs, len(body.outputs))
    sequences = [
        x.transpose(axis, *(i for i in range(x.ndim) if i != axis % x.ndim))[:: -1 if back else 1]
        for x, axis, back in zip(
            operands[count:], scan_input_axes or zeros, scan_input_directions or zeros, strict=False
        )
    ]
    true = call.replay.constant(True)

    def trip(time: Value, values: Sequence[Value]) -> list[Any]:
        items = [
            tc.take(x, time, 0) if time.constant is None else x[time.constant.item()]
            for x in sequences
        ]
        return [true, *call.run(body, [*values, *items])]

    limit = call.replay.graph.value_for(sequences[0].shape[0], "int64")
    results: Any = control.loop(call.replay, limit, true, carried, trip)
    if results is None:
        return None
    collected = []
    for y, axis, back in zip(
        results[count:], scan_output_axes or zeros, scan_output_directions or zeros, strict=False
    ):
        order = list(range(1, y.ndim))
        order.insert(axis % y.ndim, 0)
        collected.append(y[:: -1 if back else 1].transpose(order))
    return *results[:count], *collected


# A sequence is a Python list, so its length and the positions in it have to be known.


def _position(call: Call, given: Value) -> int:
    return int(call.replay.known(given, "the position").item())


def _sequence(items: Any) -> list[Value]:
    if not isinstance(items, list) or not all(isinstance(x, Value) for x in items):
        raise TypeError("it takes a sequence of tensors")
    return items


@operator("SequenceConstruct")
def construct(_: Call, *items: Value) -> list[Value]:
    return _sequence(list(items))


@operator("SequenceEmpty")
def empty(_: Call, *, dtype: int = 1) -> list[Value]:
    return []


@operator("SequenceInsert")
def insert(call: Call, items: list[Value], item: Value, given: Any = None) -> list[Value]:
    position = len(items) if given is None else _position(call, given)
    return _sequence([*_sequence(items)[:position], item, *items[position:]])


@operator("SequenceErase")
def erase(call: Call, items: list[Value], given: Any = None) -> list[Value]:
    rest = list(_sequence(items))
    del rest[-1 if given is None else _position(call, given)]
    return rest


@operator("SequenceAt")
def item_at(call: Call, items: list[Value], given: Value) -> Value:
    return _sequence(items)[_position(call, given)]


@operator("SequenceLength")
def length(call: Call, items: list[Value]) -> Value:
    return call.replay.constant(len(_sequence(items)), "int64")


@operator("ConcatFromSequence")
def join(_: Call, items: list[Value], *, axis: int, new_axis: int = 0) -> Any:
    return (tc.stack if new_axis else tc.concatenate)(_sequence(items), axis)


@operator("SplitToSequence")
def split(
    call: Call, x: Value, sizes: Any = None, *, axis: int = 0, keepdims: int = 1
) -> list[Value]:
    (axis,) = call.axes([axis], x.ndim)
    if sizes is not None and sizes.ndim == 1:
        return list(split_into(x, axis, call.sizes(sizes)))
    step = 1 if sizes is None else int(call.size(sizes))
    # The standard ignores keepdims beside a size, but PyTorch writes `unbind` with a size of 1.
    keeps = keepdims or step != 1
    starts = range(0, x.shape[axis], step)
    limits.LIST.check(len(starts))
    return [x[along(axis, slice(i, i + step) if keeps else i)] for i in starts]


@operator("OptionalHasElement")
def has_element(call: Call, x: Any = None) -> Value:
    return call.replay.constant(x is not None)


@operator("OptionalGetElement", "Optional")
def element(_: Call, x: Any = None) -> Any:
    if x is None:
        raise UnsupportedError("an optional value with no element is not implemented")
    return x
