"""Reductions and running sums."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import tentacl as tc
from tentacl._core.native import call as native
from tentacl.graph.value import Value
from tentacl.importers.axes import along, spread
from tentacl.importers.onnx.operators.elementwise import log1p
from tentacl.importers.onnx.table import Call, like, operator, widened

Axes = tuple[int, ...]
Reduction = Callable[[Any, Axes, bool], Any]


def _sum(x: Any, axes: Axes, keep: bool) -> Any:
    return tc.sum(x, axes, x.dtype, keepdims=keep)


def _extreme(name: str, x: Any, axes: Axes, keep: bool) -> Any:
    return native(name, (x,), None, None, {"axis": axes, "keepdims": keep, "allow_empty": True})


def _mean(x: Any, axes: Axes, keep: bool) -> Any:
    return tc.mean(x, axes, "float64" if x.dtype.kind in "iu" else None, keepdims=keep)


def _log_sum_exp(x: Any, axes: Axes, keep: bool) -> Any:
    """The largest term is 1 after the shift. Summing the others apart keeps their digits."""
    x = x.astype("float64") if x.dtype.kind in "iu" else widened(x)
    largest = _extreme("max", x, axes, True)
    others = _sum(tc.where(x == largest, 0, tc.exp(x - largest)), axes, True)
    ties = _sum(like(x, x == largest), axes, True) - 1
    total = log1p(others + ties) + largest
    return total if keep else total.reshape([n for i, n in enumerate(x.shape) if i not in axes])


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": lambda x, *how: _sum(abs(x), *how),
    "ReduceL2": lambda x, *how: tc.sqrt(_sum(tc.square(widened(x)), *how)),
    "ReduceLogSum": lambda x, *how: tc.log(_sum(widened(x), *how)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": partial(_extreme, "max"),
    "ReduceMean": _mean,
    "ReduceMin": partial(_extreme, "min"),
    "ReduceProd": lambda x, axes, keep: tc.prod(x, axes, x.dtype, keepdims=keep),
    "ReduceSum": _sum,
    "ReduceSumSquare": lambda x, *how: _sum(tc.square(widened(x)), *how),
}


def _reduction(reduce: Reduction) -> Callable[..., Value]:
    def replay(
        call: Call,
        x: Value,
        given: Any = None,
        *,
        axes: Any = (),
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Value:
        chosen = call.axes(axes if given is None else given, x.ndim)
        every = () if noop_with_empty_axes else range(x.ndim)
        return like(x, reduce(x, tuple(dict.fromkeys(chosen or every)), bool(keepdims)))

    return replay


def _position(find: Callable[..., Any]) -> Callable[..., Any]:
    def replay(
        call: Call, x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
    ) -> Any:
        (axis,) = call.axes([axis], x.ndim)
        if not select_last_index:
            return find(x, axis, keepdims=bool(keepdims))
        backwards = x[along(axis, slice(None, None, -1))]
        return x.shape[axis] - 1 - find(backwards, axis, keepdims=bool(keepdims))

    return replay


for _name, _reduce in _REDUCTIONS.items():
    operator(_name)(_reduction(_reduce))
operator("ArgMax")(_position(tc.argmax))
operator("ArgMin")(_position(tc.argmin))


def _shifted(x: Value, axis: int, distance: int, fill: int) -> Any:
    widths = [(distance * (i == axis), 0) for i in range(x.ndim)]
    return tc.pad(x, widths, constant_values=fill)[along(axis, slice(x.shape[axis]))]


def _running_product(x: Value, axis: int) -> Value:
    """Each pass doubles the elements that a product covers."""
    distance, product = 1, widened(x)
    while distance < x.shape[axis]:
        product, distance = product * _shifted(product, axis, distance, 1), 2 * distance
    return like(x, product)


def _running(accumulate: Callable[[Value, int], Any], neutral: int) -> Callable[..., Any]:
    def replay(call: Call, x: Value, given: Value, *, exclusive: int = 0, reverse: int = 0) -> Any:
        (axis,) = call.axes(given, x.ndim)
        direction = along(axis, slice(None, None, -1 if reverse else 1))
        terms = _shifted(x[direction], axis, 1, neutral) if exclusive else x[direction]
        return accumulate(terms, axis)[direction]

    return replay


operator("CumSum")(_running(lambda x, axis: tc.cumsum(x, axis, x.dtype), 0))
operator("CumProd")(_running(_running_product, 1))


def _along_axis(function: Callable[[Call, Value, int], Any]) -> Callable[..., Any]:
    """Before opset 13, all axes from `axis` on count as one."""

    def replay(call: Call, x: Value, *, axis: int | None = None) -> Any:
        (axis,) = call.axes([(-1 if call.opset >= 13 else 1) if axis is None else axis], x.ndim)
        if call.opset >= 13 or axis == x.ndim - 1:
            return function(call, x, axis)
        rows = x.reshape(*x.shape[:axis], math.prod(x.shape[axis:]))
        return function(call, rows, axis).reshape(x.shape)

    return replay


@operator("Log")
def log(call: Call, x: Value) -> Any:
    """That of a sum of exponentials, as exporters write log-softmax, is taken the stable way."""
    total = call.replay.graph.producer(x, "sum")
    powers = total and call.replay.graph.producer(total.operands[0], "exp")
    if not total or not powers:
        return tc.log(x)
    how = total.parameters["axis"], total.parameters["keepdims"]
    return like(x, _log_sum_exp(powers.operands[0], *how))


def _log_softmax(_: Call, x: Value, axis: int) -> Value:
    shifted = widened(x) - _extreme("max", x, (axis,), True)
    return like(x, shifted - _log_sum_exp(shifted, (axis,), True))


def _hardmax(call: Call, x: Value, axis: int) -> Value:
    positions = spread(call.replay.arange(x.shape[axis]), axis, x.ndim)
    return like(x, positions == tc.argmax(x, axis, keepdims=True))


operator("Softmax")(_along_axis(lambda _, x, axis: tc.softmax(x, axis)))
operator("LogSoftmax")(_along_axis(_log_softmax))
operator("Hardmax")(_along_axis(_hardmax))
