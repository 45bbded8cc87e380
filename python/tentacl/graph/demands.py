"""What the nodes from a model file would take to run, against the limits."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tentacl._core.dims import Dim, Sizes
from tentacl._core.native import Definition
from tentacl.graph import limits
from tentacl.graph.graph import CONTROL, Graph, Node
from tentacl.graph.instance import Instance
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS

# How a file's arithmetic on shapes and attributes fails, when they make no sense.
MISFITS = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError)
# For a size that is not known yet: the least that shows in a product.
SMALL_SIZE = 2


def extent(shape: Iterable[int]) -> int:
    """The count of elements, as if no axis were empty. Code may still loop over the others."""
    return math.prod([max(size, 1) for size in shape])


def nbytes(arrays: Sequence[Any]) -> int:
    return sum(x.size * x.dtype.itemsize for x in arrays)


def _size(sizes: Sizes, dim: Dim) -> int:
    try:
        return int(sizes[dim])
    except (TypeError, OverflowError):
        raise  # Other sizes would do no better.
    except MISFITS:
        sizes[dim] = SMALL_SIZE
        return SMALL_SIZE


def _shape(value: Value, sizes: Sizes) -> Any:
    if value.is_static:
        return value.shape
    return [_size(sizes, size) if type(size) is Dim else size for size in value.shape]


def bytes_of(value: Value, sizes: Sizes) -> int:
    return extent(_shape(value, sizes)) * value.dtype.itemsize


def _definition(node: Node, sizes: Sizes) -> Definition | None:
    if node.definition or node.op in VIEWS or node.op in ("elementwise", "block", *CONTROL):
        return node.definition
    operands = node.operands if node.residual is None else node.operands[:-1]
    described = tuple([(x.shape, x.dtype) if type(x) is Value else x for x in operands])
    try:
        parameters = dict(sizes.resolve(tuple(node.parameters.items())))
        return Definition(node.op, sizes.resolve(described), parameters)
    except MISFITS:
        return None  # Binding reports it, if it fails at the real sizes too.


def inner_steps(node: Node, definition: Definition | None, sizes: Sizes) -> int:
    """About how many kernels a plan holds for a layer that the core writes out."""
    if node.op == "conv_transpose2d":  # A convolution for each phase of the strides.
        stride = sizes.resolve(node.parameters.get("stride", 1))
        return 4 * (extent(stride) if isinstance(stride, tuple) else int(stride) ** 2)
    if node.op == "conv3d":  # Copies for each image, and each tap along the depth.
        x, weight = (_shape(each, sizes) for each in node.values[:2])
        return 3 * extent([x[0], weight[2 if node.parameters.get("layout") == "NCHW" else 1]])
    return definition.sequential_steps if definition else 0


def check_demands(
    nodes: Sequence[Node], outputs: Sequence[Value], sizes: Sizes, scale: limits.Scale
) -> None:
    """Raise ModelError if these nodes, or those in their bodies, pass a limit."""
    last_reader = {x: node for node in nodes for x in node.values}
    kept, live = set(outputs), dict[Value, int]()
    memory, steps = (limits.Budget(x, scale) for x in (limits.LIVE_BYTES, limits.STEPS))
    for node in nodes:
        for result in node.results:
            live[result] = bytes_of(result, sizes)
            memory.spend(live[result])
        for inner in node.layers[:-1]:
            memory.expect(bytes_of(inner.result, sizes))
        for x in (*node.values, *node.results):
            if last_reader.get(x, node) is node and x not in kept:
                memory.spent -= live.pop(x, 0)
        if definition := _definition(node, sizes):
            limits.WORK.check(definition.flops, scale)
        steps.spend(inner_steps(node, definition, sizes))
        limits.TRIPS.check(node.parameters.get("sure_trips", 0), scale)
        for body in node.parameters.get("bodies", ()):
            check_demands(body.nodes, body.outputs, sizes, scale)
    limits.LIVE_BYTES.check(sum(bytes_of(x, sizes) for x in outputs), scale)


class Demands:
    """The same check for each new plan of one graph, at a small part of the cost of binding it."""

    def __init__(self, graph: Graph) -> None:
        results = [x for node in graph.nodes for y in (node, *node.layers) for x in y.results]
        # A network has many tensors, but of few shapes.
        self._counts = Counter((x.shape, x.dtype.itemsize) for x in (*results, *graph.outputs))

    def check(self, instance: Instance, scale: limits.Scale) -> None:
        graph, sizes, defined = instance.graph, instance.sizes, instance.definitions
        limits.WORK.check(max([each.flops for each in defined.values()], default=0), scale)
        limits.STEPS.check(sum([inner_steps(*each, sizes) for each in defined.items()]), scale)
        total = sum(
            count * itemsize * extent(sizes.resolve(shape))
            for (shape, itemsize), count in self._counts.items()
        )
        if total > limits.LIVE_BYTES.at(scale):  # Only then does it matter which live together.
            check_demands(graph.nodes, graph.outputs, sizes, scale)
