"""Decides where each value lives, so that as little as possible is copied."""

from collections.abc import Sequence

from tentacl._core.native import Device, Place, PlanBuilder
from tentacl.graph.graph import Node
from tentacl.graph.instance import Instance
from tentacl.graph.placement import Placement
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS, inverse


class TensorBuilder:
    """Gives each computed value a home: an output, part of another value, or room in the arena.

    It walks the graph backwards. An output offers its memory to the value that it returns; a
    concatenation offers a sub-tensor to each input; a reshape or a transpose passes an offer on;
    and a product offers its result's place to a residual that it is the last to read. A value
    takes the first offer that suits it. Whoever made one that was not taken gets a copy.

    Slices and the other views are sub-tensors of their operands. The plan packs the arena by
    lifetime, together with the temporaries inside operators.
    """

    def __init__(
        self,
        instance: Instance,
        placement: Placement,
        builder: PlanBuilder,
        results: Sequence[Place],
    ) -> None:
        self._instance, self._placement, self._builder = instance, placement, builder
        self._graph = graph = instance.graph
        self._homes: dict[Value, Place] = {}
        # The device that writes a value's elements, unless they are given or it shows only some.
        self._writers: dict[Value, Device] = {}
        self._roots: dict[Value, Value] = {}
        self._last_readers: dict[Value, Node | None] = {}
        for node in graph.nodes:
            self._survey(node)
        for value, place in zip(graph.outputs, results, strict=True):
            self._last_readers[self._roots.get(value, value)] = None
            self._offer(value, place)
        for node in reversed(graph.nodes):
            self._offer_to_operands(node)

    def home(self, value: Value) -> Place:
        """Return where a node writes a result."""
        place = self._homes.get(value)
        if place is None:
            device = self._placement.device(self._graph.producers[value])
            shape = self._instance.shape(value)
            place = self._builder.temporary(shape, value.dtype, value.order, device)
            self._homes[value] = place
        return place

    def view(self, node: Node, x: Place) -> Place | None:
        """Return a view's result as a sub-tensor of its operand; None if a reshape has to copy."""
        if node.op == "transpose":
            return x.permuted(node.parameters["axes"])
        if node.op == "slice":
            for axis, each in enumerate(self._instance.sizes.resolve(node.parameters["ranges"])):
                x = x.sliced(axis, *each)
            return x
        shape = self._instance.shape(node.result)
        return x.reshaped(shape) if node.op == "reshape" else x.broadcast_to(shape)

    def _survey(self, node: Node) -> None:
        for x in node.values:
            self._last_readers[self._roots.get(x, x)] = node
        if node.op not in VIEWS:
            for result in node.results:
                self._writers[result] = self._placement.device(node)
            return
        x = node.operands[0]
        self._roots[node.result] = self._roots.get(x, x)
        if node.op in ("reshape", "transpose") and x in self._writers:
            self._writers[node.result] = self._writers[x]
        elif node.op == "reshape":  # It may have to copy.
            self._writers[node.result] = self._placement.device(node)

    def _offer(self, value: Value, place: Place | None, *, any_order: bool = False) -> None:
        if place is None or value in self._homes or self._writers.get(value) is not place.device:
            return
        if place.dtype != value.dtype or place.shape != self._instance.shape(value):
            return
        # Most kernels write fastest along one axis; an elementwise one transposes as it goes.
        op = self._graph.producers[value].op
        innermost = value.order[-1] if value.order else value.ndim - 1
        is_free = any_order or op == "elementwise" or op in VIEWS or innermost < 0
        if is_free or place.lies_along(innermost):
            self._homes[value] = place

    def _offer_to_operands(self, node: Node) -> None:
        result, x = node.result, node.operands[0]
        if node.op == "concatenate":
            self._offer_sub_tensors(node)
        elif node.op == "transpose" and result in self._homes:
            self._offer(x, self._homes[result].permuted(inverse(node.parameters["axes"])))
        elif node.op == "reshape" and x in self._writers:
            if result in self._homes or self._graph.producer(x, "transpose"):
                self._offer(x, self.home(result).reshaped(self._instance.shape(x)))
        elif (residual := node.residual) is not None and self._dies_in(node, residual):
            self._offer(residual, self.home(result))

    def _offer_sub_tensors(self, node: Node) -> None:
        axis = node.parameters["axis"]
        if axis is None or "quantized" in node.parameters:
            return
        whole, start = self.home(node.result), 0
        for piece in node.operands:
            size = self._instance.shape(piece)[axis]
            self._offer(piece, whole.sliced(axis % piece.ndim, start, size), any_order=True)
            start += size

    def _dies_in(self, node: Node, value: Value) -> bool:
        """Whether a node may overwrite a value: nothing else reads its memory from then on."""
        readings = sum(self._roots.get(x, x) is value for x in node.values)
        is_shared = self._graph.producer(value, "concatenate", *VIEWS)
        return not is_shared and self._last_readers[value] is node and readings == 1
