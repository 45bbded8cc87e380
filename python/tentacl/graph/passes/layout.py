"""Keeps images channels-last in memory, where convolutions are fastest, whatever their axes' order.

Kernels take any strides, so no node changes: an NCHW value just gets another `order`. A network
then transposes only where an input is first convolved, and where an output is written.
"""

from tentacl._core.native import call
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import ACTIVATIONS
from tentacl.graph.passes.products import CONVOLUTIONS, FORWARD_CONVOLUTIONS, is_channels_first
from tentacl.graph.value import Value
from tentacl.graph.views import inverse

# These work as well in one order as in another, as do operators that take a layout.
_INDIFFERENT = ACTIVATIONS.union(
    "elementwise slice concatenate pad quantize dequantize add subtract multiply".split()
)


def _channels_last(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1)


def _inherited(node: Node) -> tuple[int, ...] | None:
    rank = node.result.ndim
    if node.op == "transpose":
        place_of = inverse(node.parameters["axes"])
        order = tuple(place_of[axis] for axis in node.operands[0].order or range(rank))
        return None if order == tuple(range(rank)) else order
    if node.op in _INDIFFERENT or "layout" in node.parameters:
        for x in node.values:
            if x.order and x.ndim == rank:
                return x.order
    return None


def propagate_layouts(graph: Graph) -> None:
    outputs = set(graph.outputs)
    transposed: dict[Value, Value] = {}

    def in_channels_last(x: Value) -> Value:
        """One copy, for all the convolutions that read a value."""
        if x not in transposed:
            order = _channels_last(x.ndim)
            if x.constant is not None:
                stored = call("copy", (x.constant.transpose(order),), None, "cpu")
                transposed[x] = graph.constant(stored.transpose(inverse(order)))
            else:
                transposed[x] = graph.add("copy", (x,), {})[0]
            transposed[x].order = order
        return transposed[x]

    def rule(node: Node) -> None:
        if node.op not in CONVOLUTIONS:
            node.result.order = _inherited(node)
            return
        x, weight, *rest = node.operands
        is_alone = x.order is None and node.result in outputs and graph.uses[node.result] == 1
        if not is_channels_first(node) or is_alone:
            return
        node.result.order = _channels_last(x.ndim)
        if x.order is None and graph.uses[x] > 1:
            x = in_channels_last(x)
        if weight.constant is not None and node.op in FORWARD_CONVOLUTIONS:
            is_ready = weight.constant.transpose(node.result.order).flags.c_contiguous
            weight = weight if is_ready else in_channels_last(weight)
        node.operands = (x, weight, *rest)

    graph.rewrite(rule)
    graph.prune()
