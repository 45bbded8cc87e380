"""Runs a graph whose sizes or branches depend on data, as several plans.

Three kinds of node split it. Each has `parameters["bodies"]`, and a body's inputs end with the
outer values that it reads, which are also the node's last operands.

- read (x): gives the elements of x to the Dims in `parameters["symbols"]`.
- branch (condition, *outer): runs the first of two bodies if the condition holds, else the second.
- loop (limit, condition, *carried, *outer): runs a body from (count, *carried, *outer) to
  (condition, *carried, *collected). Its results are the carried values, and the others stacked.
  `parameters["sure_trips"]` counts those that it makes whatever the data, with its inner loops'.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from tentacl._core.dims import Dim, Sizes
from tentacl._core.native import Plan, Tensor, signature
from tentacl.graph import limits
from tentacl.graph.demands import nbytes
from tentacl.graph.graph import CONTROL, Graph, Node
from tentacl.graph.passes import Precision
from tentacl.graph.stage import Run, Setting, Stage
from tentacl.graph.value import Value
from tentacl.ops.joining import stack


class Body(NamedTuple):
    inputs: Sequence[Value]
    nodes: list[Node]
    outputs: Sequence[Value]


class _Piece(NamedTuple):
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    work: "Stage | tuple[Node, list[Flow]]"


class _Call:
    """What all the stages and loops of one run share."""

    def __init__(self, scale: limits.Scale, log: dict[Stage, Run] | None) -> None:
        self.scale, self.log = scale, log
        self.trips = limits.Budget(limits.TRIPS, scale)


def _host(x: Any) -> Any:
    return x.numpy() if isinstance(x, Tensor) else x


def _learn(symbols: dict[Dim, Any], values: Sequence[Value], arrays: Sequence[Any]) -> None:
    """Note the sizes of the Dims that stand for just these arrays' sizes."""
    for value, array in zip(values, arrays, strict=True):
        for size, actual in zip(() if value.is_static else value.shape, array.shape, strict=False):
            if isinstance(size, Dim) and size.function is None:
                symbols[size] = actual


def _stage_of(graph: Graph, nodes: list[Node], needed: set[Value], precision: Precision) -> _Piece:
    outputs = [result for node in nodes for result in node.results if result in needed]
    # Quantised weights are unpacked where they are used, so that passes see both together.
    unpacking = {
        source: None
        for node in nodes
        for x in node.values
        if (source := graph.producer(x, "dequantize"))
        and all(each.constant is not None for each in source.values)
    }
    part = Graph(
        nodes=[*unpacking, *(node for node in nodes if node not in unpacking)], outputs=outputs
    )
    part.prune()
    inputs = [x for x in part.uses if x not in part.producers and x.constant is None]
    return _Piece(inputs, outputs, Stage(part.extract(inputs, outputs), precision))


class Flow:
    def __init__(self, body: Body, precision: Precision) -> None:
        graph = Graph(nodes=body.nodes).extract(body.inputs, body.outputs)
        self._inputs, self._outputs = graph.inputs, graph.outputs
        self._pieces: list[_Piece] = []
        needed = {x for x in graph.outputs if x.constant is None}
        runs = groupby(reversed(graph.nodes), lambda node: node if node.op in CONTROL else None)
        for control, group in runs:
            if control:
                flows = [Flow(each, precision) for each in control.parameters["bodies"]]
                # The bodies would keep their weights as they were before the passes.
                bare = replace(control, parameters=control.parameters | {"bodies": ()})
                piece = _Piece(control.operands, control.results, (bare, flows))
            else:
                piece = _stage_of(graph, list(group)[::-1], needed, precision)
            if control or piece.outputs:
                self._pieces.append(piece)
                needed.update(piece.inputs)
        self._pieces.reverse()
        # After each piece, the values that no later one reads.
        last = {x: i for i, p in enumerate(self._pieces) for x in (*p.inputs, *p.outputs)}
        self._finished: list[list[Value]] = [[] for _ in self._pieces]
        for value in last.keys() - set(graph.outputs):
            self._finished[last[value]].append(value)

    def run(
        self, inputs: Sequence[Any], setting: Setting, log: dict[Stage, Run] | None
    ) -> list[Any]:
        """Return arrays and Tensors, which may be inputs or constants. `log` gets first runs."""
        return self._run(inputs, setting, _Call(setting.scale or limits.Scale(), log))

    def _run(self, inputs: Sequence[Any], setting: Setting, call: _Call) -> list[Any]:
        symbols = dict(setting.symbols)
        _learn(symbols, self._inputs, inputs)
        setting = setting._replace(symbols=symbols, arrays=0)
        data = dict(zip(self._inputs, inputs, strict=True))
        for (sources, results, work), finished in zip(self._pieces, self._finished, strict=True):
            given = tuple([data.get(x, x.constant) for x in sources])
            made: Sequence[Any] = ()
            if isinstance(work, Stage):
                key = (signature(given), setting.tensor_device, *symbols.values())
                if (plan := work.plans.get(key)) is None:
                    plan = _new_plan(work, key, given, setting)
                made = plan.run(given)
                if call.log is not None:
                    call.log.setdefault(
                        work, Run(work, given, setting._replace(symbols=dict(symbols)))
                    )
            elif work[0].op == "read":
                numbers = _host(given[0]).ravel().tolist()
                symbols.update(zip(work[0].parameters["symbols"], numbers, strict=True))
            else:
                if work[0].op == "branch":
                    made = work[1][not _host(given[0]).item()]._run(given[1:], setting, call)
                else:
                    made = _loop(work[0], work[1][0], given, setting, call)
                _learn(symbols, results, made)
            data.update(zip(results, made, strict=True))
            for value in finished:
                data.pop(value, None)
        return [data.get(x, x.constant) for x in self._outputs]


def _new_plan(stage: Stage, key: object, inputs: tuple[Any, ...], setting: Setting) -> Plan:
    """Its sizes come from data, so they may be any numbers."""
    try:
        return stage.add_plan(key, inputs, setting)
    except (TypeError, ArithmeticError) as error:
        raise ValueError(f"a size that the model has computed is not valid: {error}") from error


def _loop(node: Node, body: Flow, given: Sequence[Any], setting: Setting, call: _Call) -> list[Any]:
    count = node.parameters["carried"]
    limit, condition, *rest = given
    carried, outer = rest[:count], rest[count:]
    collected: list[list[Any]] = [[] for _ in node.results[count:]]
    memory = limits.Budget(limits.LIVE_BYTES, call.scale)
    for trip in range(_host(limit).item()):
        if not _host(condition).item():
            break
        call.trips.spend(1)
        condition, *rest = body._run([np.asarray(trip, np.int64), *carried, *outer], setting, call)
        if collected:
            memory.spend(nbytes(rest[count:]))
        carried = rest[:count]
        for items, item in zip(collected, rest[count:], strict=True):
            items.append(item)

    def stacked(items: list[Any], like: Value) -> Any:
        if items:
            return stack(items, device=None if isinstance(items[0], Tensor) else "cpu")
        known = Sizes(setting.symbols)
        shape = [known.get(size, 0) if isinstance(size, Dim) else size for size in like.shape[1:]]
        return np.empty((0, *shape), like.dtype)

    return [*carried, *map(stacked, collected, node.results[count:])]
