"""Branches and loops. Those that data decides become nodes; see graph/flow.py."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tentacl._core.dims import Dim, Size, differ, same
from tentacl._core.errors import UnsupportedError
from tentacl.graph import limits
from tentacl.graph.flow import Body
from tentacl.graph.graph import Node
from tentacl.graph.value import Value
from tentacl.importers.replay import Replay
from tentacl.ops.joining import stack

# A subgraph's outputs. One is None if an operator in it could not be replayed.
type Outputs = Sequence[Value | None]
_MAX_UNROLLED = 16


def _tensors(values: Sequence[Any]) -> Sequence[Any]:
    if not all(x is None or isinstance(x, Value) for x in values):
        raise UnsupportedError("only tensors can cross a loop or a branch that depends on data")
    return values


def _captured(
    replay: Replay, inputs: Sequence[Value], function: Callable[[], Outputs]
) -> Body | None:
    """Take the nodes that a function adds out of the graph."""
    graph = replay.graph
    start, was_in_body = len(graph.nodes), replay.is_in_body
    replay.is_in_body = True
    try:
        outputs = [graph.as_data(x) for x in _tensors(function())]
        nodes = graph.nodes[start:]
    finally:
        replay.is_in_body = was_in_body
        del graph.nodes[start:]
    return None if any(x is None for x in outputs) else Body(inputs, nodes, outputs)


def _add_node(
    replay: Replay,
    op: str,
    operands: Sequence[Value],
    bodies: Sequence[Body],
    results: Sequence[Value],
    **parameters: int,
) -> None:
    outer: dict[Value, None] = {}
    for inputs, nodes, outputs in bodies:
        own = {*inputs, *(result for node in nodes for result in node.results)}
        used = [*(x for node in nodes for x in node.values), *outputs]
        outer |= dict.fromkeys(x for x in used if x not in own and x.constant is None)
    closed = tuple(body._replace(inputs=[*body.inputs, *outer]) for body in bodies)
    given = {"bodies": closed, **parameters}
    replay.graph.append(Node(op, (*operands, *outer), given, tuple(results)))


def _common(replay: Replay, a: Value, b: Value) -> Value:
    """A new value that may have the shape of either."""
    if a.dtype != b.dtype:
        raise TypeError(f"one value is both {a.dtype} and {b.dtype}")
    if a.ndim != b.ndim:
        raise UnsupportedError("the rank of a result depends on computed data")
    shape = tuple(x if same(x, y) else Dim() for x, y in zip(a.shape, b.shape, strict=True))
    return Value(replay.graph, shape, a.dtype)


def _check_scalar(value: Value, what: str, kinds: str = "biuf") -> None:
    if value.dtype.kind not in kinds or any(differ(size, 1) for size in value.shape):
        raise ValueError(f"{what} is {value.dtype} {value.shape}, but must be one number")


def holds(condition: Value) -> bool:
    """Whether it does on every run."""
    return condition.constant is not None and bool(condition.constant.item())


def branch(
    replay: Replay, condition: Value, first: Callable[[], Outputs], second: Callable[[], Outputs]
) -> Outputs | None:
    """Return first() if the condition holds, else second()."""
    _check_scalar(condition, "the condition")
    items = replay.decided(condition)
    if items is not None and replay.can_know(tuple(items.flat)):
        return first() if replay.known(condition, "the condition").item() else second()
    a, b = (_captured(replay, (), function) for function in (first, second))
    if a is None or b is None:
        return None
    results = [_common(replay, x, y) for x, y in zip(a.outputs, b.outputs, strict=True)]
    _add_node(replay, "branch", [condition], [a, b], results)
    return results


# From the count of trips and the carried values, to the next condition, the next carried values,
# and any values to collect.
type LoopBody = Callable[[Value, Sequence[Value]], Outputs]


def _unrolled(
    replay: Replay,
    trips: float,
    carried: Sequence[Any],
    body: LoopBody,
    read: Callable[[Value], NDArray[Any] | None],
) -> Outputs | None:
    """None unless each trip's condition can be read."""
    rows: list[list[Value]] = []
    while len(rows) < trips:
        limits.SEQUENCE_TRIPS.check(len(rows) + 1)
        before = replay.operator_budget.spent
        outputs: Any = body(replay.constant(len(rows), "int64"), carried)
        if any(x is None for x in outputs) or (goes_on := read(outputs[0])) is None:
            return None
        carried = outputs[1 : 1 + len(carried)]
        rows.append(outputs[1 + len(carried) :])
        if not goes_on.item():
            break
        if trips <= limits.SEQUENCE_TRIPS.base:
            cost = replay.operator_budget.spent - before
            replay.operator_budget.expect(cost * (trips - len(rows)))
    return [*carried, *map(stack, zip(*rows, strict=True))]


def written_out(
    replay: Replay, limit: Value | None, condition: Value, carried: Sequence[Any], body: LoopBody
) -> Outputs | None:
    """The same as `loop`, for a body that cannot be a node. The inputs must decide its trips."""
    read = partial(replay.known, what="the end of a loop over a sequence")
    trips = math.inf if limit is None else read(limit).item()
    return _unrolled(replay, trips if read(condition).item() else 0, carried, body, read)


def loop(
    replay: Replay, limit: Value | None, condition: Value, carried: Sequence[Value], body: LoopBody
) -> Outputs | None:
    """Run the body while the condition holds, `limit` times at most.

    Return the carried values, and then each collected one stacked along a new first axis.
    """
    if limit is None:
        limit = replay.constant(np.iinfo(np.int64).max)
    _check_scalar(limit, "the count of trips", "iu")
    _check_scalar(condition, "the condition")
    trips = limit.constant.item() if limit.constant is not None and holds(condition) else 0
    with replay.looping():
        if 0 < trips <= _MAX_UNROLLED and replay.may_unroll:
            start, refusals = len(replay.graph.nodes), replay.refusals.copy()
            results = _unrolled(replay, trips, carried, body, lambda x: x.constant)
            if results is not None:
                return results
            del replay.graph.nodes[start:]
            replay.refusals = refusals
        return _loop_node(replay, limit, condition, carried, body, max(trips, 0))


def _loop_node(
    replay: Replay,
    limit: Value,
    condition: Value,
    carried: Sequence[Value],
    body: LoopBody,
    trips: int,
) -> Outputs | None:
    """It makes that many trips unless the body ends it."""
    # The sizes that a trip changes become Dims, until no more do.
    count = Value(replay.graph, (), np.dtype("int64"))
    inputs = [Value(replay.graph, x.shape, x.dtype) for x in _tensors(carried)]
    varying: list[set[int]] = [set() for _ in carried]
    while True:
        traced = _captured(replay, [count, *inputs], lambda: body(count, inputs))
        if traced is None:
            return None
        if len(traced.outputs) <= len(carried):
            raise ValueError(
                f"its body has {len(traced.outputs)} outputs for {len(carried)} values"
            )
        _check_scalar(traced.outputs[0], "the condition")
        is_settled = True
        for axes, before, after in zip(varying, inputs, traced.outputs[1:], strict=False):
            common = _common(replay, before, after).shape
            changed = {
                axis for axis, size in enumerate(common) if not same(size, before.shape[axis])
            }
            is_settled &= changed <= axes
            axes |= changed
        widened = [
            Value(replay.graph, _with_dims(x.shape, axes), x.dtype)
            for x, axes in zip(carried, varying, strict=True)
        ]
        if is_settled:
            break
        inputs[:] = widened
    collected = [
        Value(
            replay.graph, (Dim(), *(n if isinstance(n, int) else Dim() for n in x.shape)), x.dtype
        )
        for x in traced.outputs[1 + len(carried) :]
    ]
    results = [*widened, *collected]
    inner_trips = sum(node.parameters.get("sure_trips", 0) for node in traced.nodes)
    sure = (trips if holds(traced.outputs[0]) else min(trips, 1)) * (1 + inner_trips)
    operands = [limit, condition, *carried]
    _add_node(replay, "loop", operands, [traced], results, carried=len(carried), sure_trips=sure)
    return results


def _with_dims(shape: tuple[Size, ...], axes: set[int]) -> tuple[Size, ...]:
    return tuple(Dim() if axis in axes else size for axis, size in enumerate(shape))
