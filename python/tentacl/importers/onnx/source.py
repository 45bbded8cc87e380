"""Replays an ONNX graph, node by node."""

from collections import ChainMap, Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from google.protobuf.message import DecodeError

import tentacl.importers.onnx.operators  # noqa: F401  (it fills the table)
from tentacl._core.errors import ModelError, UnsupportedError
from tentacl._core.native import find_custom
from tentacl.graph import limits
from tentacl.graph.value import Value
from tentacl.importers.nesting import LOOP_REPLAYS, check_nesting
from tentacl.importers.onnx import functions, ir
from tentacl.importers.onnx.table import OPERATORS, Call, attributes_of
from tentacl.importers.replay import Replay, blaming
from tentacl.ops.custom import CustomOperator

FIRST_OPSET = 7


class _Context(NamedTuple):
    opsets: Mapping[str, int]
    attributes: Mapping[str, Any]  # Of the node that has called the function.
    depth: int


def decode(data: bytes) -> onnx.ModelProto:
    try:
        return onnx.ModelProto.FromString(data)
    except DecodeError as error:
        if "depth" in str(error).lower():  # Protobuf stops at about the same level.
            limits.NESTING.check(limits.NESTING.base + 1)
        raise ModelError("it is neither ONNX nor TFLite, or is truncated or corrupt") from None


class OnnxSource:
    @blaming("")
    def __init__(self, model: onnx.ModelProto, path: Path | None = None) -> None:
        if not model.graph.output:
            raise ModelError("it has no graph with outputs, so it is truncated, or no model at all")
        reader = ir.Reader(path)
        self._graph = reader.graph(model.graph)
        self._opsets = ir.opsets_of(model)
        if not self._opsets and model.ir_version >= 3:
            raise ModelError("it names no opset, so it may be truncated")
        self._functions = {
            (ir.domain_of(f.domain), ir.overloaded(f.name, f.overload)): reader.function(f)
            for f in model.functions
        }
        # Old files list their weights as inputs.
        inputs = [each for each in model.graph.input if each.name not in self._graph.constants]
        self.inputs = list(map(ir.declared, inputs))
        self.outputs = list({each.name: ir.declared(each) for each in model.graph.output}.values())
        self.weight_bytes = reader.weight_bytes
        check_nesting([self._graph], self._contents)

    def _contents(self, graph: ir.Graph) -> tuple[int, list[tuple[ir.Graph, int]]]:
        calls = []
        for node in graph.nodes:
            times = LOOP_REPLAYS if node.label in ("Loop", "Scan") else 1
            calls += [(inner, times) for inner in node.graphs]
            if function := self._functions.get((node.domain, node.op)):
                calls.append((function.graph, 1))
        return len(graph.nodes), calls

    def operators(self) -> Counter[str]:
        counts, graphs = Counter[str](), [self._graph]
        while graphs:
            for node in graphs.pop().nodes:
                counts[node.label] += 1
                graphs += node.graphs
        return counts

    def replay(self, replay: Replay) -> Sequence[Value | None]:
        walk = _Walk(replay, self._functions)
        scope = ChainMap[str, Any](dict(replay.inputs))
        results = walk.run(self._graph, (), scope, _Context(self._opsets, {}, 0))
        named = dict(zip(self._graph.outputs, results, strict=True))
        for name, result in named.items():
            if result is not None and not isinstance(result, Value):
                reason = result.reason if isinstance(result, ir.Refused) else "it is not a tensor"
                replay.refuse(f"output {name!r}", reason)
        return list(named.values())


class _Absent:
    """An optional input that is left out, where None stands for a value that has failed."""


class _Walk:
    def __init__(self, replay: Replay, local: Mapping[tuple[str, str], ir.Function]) -> None:
        self._replay, self._local = replay, local

    def run(
        self, graph: ir.Graph, inputs: Sequence[Any], outer: ChainMap[str, Any], context: _Context
    ) -> list[Any]:
        limits.NESTING.check(context.depth)
        scope = outer.new_child({"": _Absent})
        for name, data in graph.constants.items():
            scope[name] = data if isinstance(data, ir.Refused) else self._replay.constant(data)
        scope.update(zip(graph.inputs, inputs, strict=False))
        for node in graph.nodes:
            operands = [self._look_up(scope, name) for name in node.inputs]
            results = None
            if self._is_implemented(node, context) and all(x is not None for x in operands):
                apply = partial(self._apply, node, operands, scope, context)
                results = self._replay.attempt(node.label, node.name, apply)
            else:
                self._replay.operator_budget.spend(1)
                self._check_subgraphs(node, context)
            for position, name in enumerate(node.outputs):
                if name:
                    scope[name] = results and results[position]
        return [self._look_up(scope, name) for name in graph.outputs]

    def _look_up(self, scope: Mapping[str, Any], name: str) -> Any:
        try:
            return scope[name]
        except KeyError:
            raise ModelError(f"nothing gives the value {name!r}") from None

    def _is_implemented(self, node: ir.Node, context: _Context) -> bool:
        """If not, it is refused."""
        opset, newest = context.opsets.get(node.domain, 1), onnx.defs.onnx_opset_version()
        function = OPERATORS.get(node.label)
        if (node.domain, node.op) in self._local or _registered(node, context):
            return True
        if function is None and not functions.has_body(node, context.opsets):
            reason = "not implemented"
        elif not node.domain and opset > newest:
            reason = f"opset {opset} is newer than {newest}, the last that the onnx package knows"
        elif not node.domain and opset < FIRST_OPSET and not _is_unchanged(node, opset):
            reason = f"opset {opset} is older than {FIRST_OPSET}"
        elif function and (unknown := sorted(node.attributes.keys() - attributes_of(function))):
            reason = f"the attribute {unknown[0]!r} is not implemented"
        else:
            return True
        self._replay.refuse(node.label, reason)
        return False

    def _check_subgraphs(self, node: ir.Node, context: _Context) -> None:
        for graph in node.graphs:
            for inner in graph.nodes:
                self._is_implemented(inner, context)
                self._check_subgraphs(inner, context)

    def _apply(
        self, node: ir.Node, operands: list[Any], scope: ChainMap[str, Any], context: _Context
    ) -> list[Any] | None:
        attributes = {
            name: context.attributes[value.name] if isinstance(value, ir.Reference) else value
            for name, value in node.attributes.items()
            if not isinstance(value, ir.Reference) or value.name in context.attributes
        }
        for each in (*operands, *attributes.values()):
            if isinstance(each, ir.Refused):
                raise UnsupportedError(each.reason)
            if isinstance(each, tuple | list) and node.op != "Constant":
                limits.LIST.check(len(each))
        functions.check_attributes(node, attributes, context.opsets)
        inner = context._replace(depth=context.depth + 1)
        body = self._local.get((node.domain, node.op))
        made: Any = NotImplemented
        if body is None and (custom := _registered(node, context)):
            while operands and operands[-1] is _Absent:
                operands.pop()
            if any(x is _Absent for x in operands):
                raise UnsupportedError("a registered operator cannot skip an optional input")
            made = custom.apply(operands, attributes)
        elif body is None and node.label in OPERATORS:
            call = Call(
                self._replay,
                context.opsets.get(node.domain, 1),
                node.outputs,
                lambda graph, inputs: self.run(graph, inputs, scope, inner),
            )
            given = [None if x is _Absent else x for x in operands]
            made = OPERATORS[node.label](call, *given, **attributes)
        if made is NotImplemented:
            body = body or functions.body_of(node, attributes, operands, context.opsets)
            operands += [_Absent] * (len(body.graph.inputs) - len(operands))
            inner = _Context(
                {**context.opsets, **body.opsets}, body.defaults | attributes, inner.depth
            )
            wanted = [y and x for x, y in zip(body.graph.outputs, node.outputs, strict=False)]
            graph = replace(body.graph, outputs=tuple(wanted))
            made = tuple(self.run(graph, operands, ChainMap(), inner))
        if made is None:
            return None
        results = list(made) if isinstance(made, tuple) else [made]
        if any(node.outputs[len(results) :]):
            raise UnsupportedError(f"output {len(results)} is not implemented")
        return results


def _registered(node: ir.Node, context: _Context) -> CustomOperator | None:
    """The user's operator of this name, unless tentacl has its own."""
    custom = None if node.label in OPERATORS else find_custom(node.label)
    return custom if custom and not functions.has_body(node, context.opsets) else None


def _is_unchanged(node: ir.Node, opset: int) -> bool:
    """Whether an operator of an old opset is the same in the first that is supported."""
    schema = functions.schema_of(node, {"": FIRST_OPSET})
    return schema is not None and bool(schema.since_version <= opset)
