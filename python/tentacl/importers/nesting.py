"""Measures a file as it will be once each call of a subgraph or a function is written out."""

from collections.abc import Callable, Hashable, Iterable

from tentacl._core.errors import ModelError
from tentacl.graph import limits

LOOP_REPLAYS = 2  # A loop's body is replayed again once it is known which sizes vary.


def check_nesting[G: Hashable](
    roots: Iterable[G], contents: Callable[[G], tuple[int, Iterable[tuple[G, int]]]]
) -> None:
    """`contents` gives a graph's count of nodes, and each graph that it runs and how often."""
    measured: dict[G, tuple[int, int] | None] = {}

    def measure(graph: G, depth: int) -> tuple[int, int]:
        """Its nodes, and the levels below it."""
        limits.NESTING.check(depth)
        if graph not in measured:
            measured[graph] = None
            (nodes, calls), levels = contents(graph), 0
            for inner, times in calls:
                inner_nodes, inner_levels = measure(inner, depth + 1)
                nodes, levels = nodes + times * inner_nodes, max(levels, inner_levels + 1)
            limits.NESTING.check(depth + levels)
            measured[graph] = nodes, levels
        if (result := measured[graph]) is None:
            raise ModelError(
                "its subgraphs or functions run themselves, "
                f"but the limit is {limits.NESTING.base} {limits.NESTING.what}"
            )
        return result

    for root in roots:
        limits.NODES.check(measure(root, 0)[0])
