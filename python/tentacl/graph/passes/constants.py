"""Computes, on the CPU, each node whose operands are all constant."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tentacl._core.dims import dims_in
from tentacl._core.native import call
from tentacl.graph.graph import CONTROL, Graph, Node
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS


def view_of(node: Node, array: Any) -> Any:
    shape: Any = node.result.shape
    if node.op == "transpose":
        return array.transpose(node.parameters["axes"])
    if node.op == "slice":
        ranges = node.parameters["ranges"]
        index = [slice(first, None, step) for first, _, step in ranges]
        return array[(*index, ...)][(*map(slice, shape), ...)]
    return array.reshape(shape) if node.op == "reshape" else np.broadcast_to(array, shape)


def evaluate(node: Node) -> Sequence[Any] | None:
    """Return a node's results as arrays; None unless all that it depends on is constant."""
    for x in node.operands:
        if type(x) is Value and x.constant is None:
            return None
    if node.op in CONTROL or list(
        dims_in((node.operands, node.result.shape, *node.parameters.values()))
    ):
        return None
    operands: tuple[Any, ...] = tuple(x.constant if type(x) is Value else x for x in node.operands)
    if node.op in VIEWS:
        return [view_of(node, operands[0])]
    results = call(node.op, operands, None, "cpu", node.parameters)
    return results if isinstance(results, tuple) else [results]


def fold_constants(graph: Graph, keep: Collection[str] = ()) -> None:
    def rule(node: Node) -> list[Value] | None:
        arrays = None if node.op in keep else evaluate(node)
        return None if arrays is None else list(map(graph.constant, arrays))

    graph.rewrite(rule)
