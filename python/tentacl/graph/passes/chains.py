"""Joins elementwise nodes into one, whose inner values never reach memory."""

from dataclasses import dataclass, field

from tentacl._core.dims import same
from tentacl.graph.fusion import Fusion, is_elementwise
from tentacl.graph.graph import Graph, Node
from tentacl.graph.value import Value

# These keep a kernel's arguments within what every OpenCL device takes, and its tiles in L1.
_MAX_INPUTS, _MAX_MEMBERS = 8, 32


@dataclass(eq=False)
class _Group:
    result: Value
    members: list[Node] = field(default_factory=list)  # From the last back.
    inputs: dict[Value, None] = field(default_factory=dict)

    def takes(self, node: Node) -> bool:
        """Not if its result is broadcast, which would compute each element many times."""
        own, whole = node.result.shape[::-1], self.result.shape[::-1]
        padded = own + (1,) * (len(whole) - len(own))
        return (
            len(self.members) < _MAX_MEMBERS
            and len(self.inputs.keys() | node.values) <= _MAX_INPUTS + 1
            and all(same(b, 1) or not same(a, 1) for a, b in zip(padded, whole, strict=True))
        )

    def add(self, node: Node) -> None:
        self.members.append(node)
        self.inputs.pop(node.result, None)
        self.inputs |= dict.fromkeys(node.values)


def fuse_elementwise_chains(graph: Graph) -> None:
    """Each elementwise node ends up in an "elementwise" node, even if alone."""
    # The one group that reads a value; None if anything else does.
    readers: dict[Value, _Group | None] = dict.fromkeys(graph.outputs)
    kept: list[Node | _Group] = []
    for node in reversed(graph.nodes):
        group = None
        if not is_elementwise(node):
            kept.append(node)
        else:
            group = readers[node.result]
            if group is None or not group.takes(node):
                kept.append(group := _Group(node.result))
            group.add(node)
        for x in node.values:
            readers[x] = group if readers.get(x, group) is group else None

    def node_of(group: _Group) -> Node:
        inputs = tuple(group.inputs)
        fusion = Fusion(inputs, group.members[::-1])
        return Node("elementwise", inputs, {}, (group.result,), fusion=fusion)

    graph.nodes = [node_of(each) if isinstance(each, _Group) else each for each in reversed(kept)]
    graph.prune()
