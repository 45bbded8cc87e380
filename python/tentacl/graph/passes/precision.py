"""Changes the float type of products' operands and results, and of what is made of those results.

Each such value is converted back for any other use, like a sum, exp or an output.
"""

from typing import Any

import numpy as np

from tentacl._core.dims import Dim
from tentacl._core.native import call
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import ACTIVATIONS
from tentacl.graph.passes.products import PRODUCTS
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS

_LEADERS = frozenset({*PRODUCTS, "scaled_dot_product_attention"})
# Their results are about as large as their operands.
_FOLLOWERS = (VIEWS | ACTIVATIONS).union(
    """add subtract multiply maximum minimum clip where prelu negative abs erf concatenate
    depth_concatenate pad take max mean max_pool2d avg_pool2d interpolate softmax layer_norm
    rms_norm group_norm instance_norm""".split()
)
_SMALLEST, _LARGEST = 2.0**-14, 65504.0  # Of float16's normal numbers.


def _fits(operand: Any, smallest: float) -> bool:
    """Whether a scalar or a constant lies in float16's range. Masks, such as -1e9, do not."""
    data = operand.constant if type(operand) is Value else operand
    if data is None or type(data) is Dim or np.size(data) == 0:
        return type(data) is not Dim
    largest = max(float(np.max(data)), -float(np.min(data)))
    return largest == 0 or smallest <= largest <= _LARGEST


def _follows(node: Node) -> bool:
    """Not a square, as in a variance: float16 has none for numbers above 255."""
    is_square = node.op == "multiply" and node.operands[0] is node.operands[1]
    activation = node.parameters.get("activation")
    return node.op in _FOLLOWERS and not is_square and activation not in ("square", ("square",))


def convert_products(graph: Graph, old: str, new: str) -> None:
    widens = new == "float32"
    if widens and sum(node.op in _LEADERS and node.result.dtype == old for node in graph.nodes) < 2:
        return  # A lone product would be converted at both ends all the same.
    converted: dict[Value, Value] = {}
    restored: set[Value] = set()

    def convert(x: Any) -> Any:
        if type(x) is not Value or x.dtype != old:
            return x
        if x not in converted and x.constant is not None:
            array = call("astype", (x.constant,), None, "cpu", {"dtype": new})
            converted[x] = graph.constant(array)
        elif x not in converted:
            converted[x] = x.astype(new)
        return converted[x]

    def rule(node: Node) -> Value | None:
        if node.op not in _LEADERS:
            if not restored or not (_follows(node) or (widens and node.op == "batch_norm")):
                return None
            varying = [x for x in node.values if x.constant is None and x.dtype == old]
            if restored.isdisjoint(varying) or not (widens or all(x in converted for x in varying)):
                return None
        if node.result.dtype != old or node.parameters.keys() & {"quantized", "dtype"}:
            return None
        # A tiny bias matters only to results that float16 could not hold anyway.
        floors = [
            0 if i == 2 and node.op in PRODUCTS else _SMALLEST for i in range(len(node.operands))
        ]
        if not widens and not all(map(_fits, node.operands, floors)):
            return None
        result = graph.redo(node, [convert(x) for x in node.operands])
        back = result.astype(old)
        converted[back] = result
        restored.add(back)
        return back

    graph.rewrite(rule)
