"""A graph at one set of input sizes."""

import math
from collections.abc import Sequence
from typing import Any

from tentacl._core.dims import Dim, Sizes
from tentacl._core.native import Definition
from tentacl.graph.graph import Graph, Node
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS


class Instance:
    """Has each value's shape and each operator's definition. Raises if the sizes do not suit."""

    def __init__(self, graph: Graph, sizes: Sizes) -> None:
        self.graph, self.sizes = graph, sizes
        self._shapes: dict[Value, tuple[int, ...]] = {}
        self.definitions: dict[Node, Definition] = {}
        for node in graph.nodes:
            if node.op == "reshape":
                self._check_reshape(node)
            elif node.op not in VIEWS:
                self.definitions[node] = node.definition or self._define(node)

    def shape(self, value: Value) -> Any:
        if value.is_static:
            return value.shape
        shape = self._shapes.get(value)
        if shape is None:
            sizes = [self.sizes[size] if type(size) is Dim else size for size in value.shape]
            shape = self._shapes[value] = tuple(sizes)  # type: ignore[arg-type]
        return shape

    def nbytes(self, values: Sequence[Value]) -> int:
        return sum(math.prod(self.shape(x)) * x.dtype.itemsize for x in values)

    def _check_reshape(self, node: Node) -> None:
        before, after = self.shape(node.operands[0]), self.shape(node.result)
        if math.prod(before) != math.prod(after) or min(after, default=0) < 0:
            raise ValueError(f"reshape: cannot reshape {before} into {after}")

    def _operand(self, x: Any) -> Any:
        if type(x) is Value:
            return self.shape(x), x.dtype
        return (int if x.integral else float)(self.sizes[x]) if type(x) is Dim else x

    def _define(self, node: Node) -> Definition:
        if node.layers:
            first, second = (each.definition or self._define(each) for each in node.layers)
            return first.then(second, node.layers[0].result.order or ())
        operands = [self._operand(x) for x in node.operands]
        if node.fusion and node.op == "elementwise":
            definition = node.fusion.chain.define(operands)
        else:
            residual = None if node.residual is None else operands.pop()
            parameters = {key: self.sizes.resolve(x) for key, x in node.parameters.items()}
            definition = Definition(node.op, operands, parameters)
            if node.fusion:
                definition = node.fusion.chain.after(definition, residual)
        for (shape, _), result in zip(definition.results, node.results, strict=True):
            if shape != self.shape(result):
                raise ValueError(
                    f"{node.op}: the result is {shape}, but the network was built for "
                    f"{result.shape}; give its inputs fixed sizes"
                )
        return definition
