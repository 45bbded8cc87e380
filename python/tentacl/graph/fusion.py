"""Elementwise nodes that run as one program."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tentacl._core.dims import Dim
from tentacl._core.native import Chain, Definition
from tentacl.graph.graph import Node
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS


def sample_definition(node: Node) -> Definition | None:
    """The node's definition, for some sizes. None if it is a view, or needs its real ones."""
    if node.definition is not None or node.op in VIEWS:
        return node.definition
    if Dim in map(type, node.operands):
        return None
    operands = [((1,) * x.ndim, x.dtype) if type(x) is Value else x for x in node.operands]
    try:
        return Definition(node.op, operands, node.parameters)
    except (ValueError, TypeError):
        return None


def is_elementwise(node: Node) -> bool:
    definition = sample_definition(node)
    return definition is not None and definition.is_elementwise


@dataclass(eq=False)
class Fusion:
    """Members in order, of which the last gives the result. Their program suits any sizes."""

    inputs: Sequence[Value]
    members: Sequence[Node]
    # A product's sums are float32 even where its result is narrower, and so is its epilogue.
    widens: bool = False

    def _dtype(self, value: Value) -> np.dtype[Any]:
        return np.dtype("float32") if self.widens else value.dtype

    @cached_property
    def chain(self) -> Chain:
        chain = Chain([self._dtype(x) for x in self.inputs])
        numbers = {x: number for number, x in enumerate(self.inputs)}
        for node in self.members:
            definition = node.definition
            if definition is None or self.widens:
                operands = [((), self._dtype(x)) if type(x) is Value else x for x in node.operands]
                definition = Definition(node.op, operands, node.parameters)
            numbers[node.result] = chain.add(
                definition, [numbers[x] if type(x) is Value else 0 for x in node.operands]
            )
        return chain
