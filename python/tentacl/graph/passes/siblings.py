"""Joins linear layers that read one value, as those for queries, keys and values do.

[x @ a, x @ b] = x @ [a, b], which is one launch, and reads x once.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import is_plain
from tentacl.graph.value import Value
from tentacl.graph.views import VIEWS


def merge_sibling_layers(graph: Graph) -> None:
    # Any other reader might have become an epilogue, or would need a copy.
    computed_on = {x for node in graph.nodes if node.op not in VIEWS for x in node.values}
    computed_on.update(graph.outputs)
    families: dict[tuple[Value, int], list[Node]] = defaultdict(list)
    for node in graph.nodes:
        is_layer = node.op == "linear" and is_plain(node) and node.result not in computed_on
        if is_layer and all(x.constant is not None for x in node.operands[1:]):
            families[node.operands[0], len(node.operands)].append(node)
    family_of = {node: each for each in families.values() if len(each) > 1 for node in each}
    pieces: dict[Node, Value] = {}

    def joined(family: list[Node], position: int) -> Value:
        arrays: list[Any] = [node.operands[position].constant for node in family]
        return graph.constant(np.concatenate(arrays))

    def rule(node: Node) -> Value | None:
        if node in family_of and node not in pieces:
            family, start = family_of[node], 0
            constants = [joined(family, i) for i in range(1, len(node.operands))]
            whole = graph.redo(node, (node.operands[0], *constants))
            for member in family:
                end = start + member.operands[1].shape[0]
                pieces[member], start = whole[..., start:end], end
        return pieces.get(node)

    graph.rewrite(rule)
