"""Rules about sizes and axes that both formats have."""

import math
from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from tentacl.graph import limits
from tentacl.graph.value import Value
from tentacl.importers.replay import Replay
from tentacl.ops import reduction


def along(axis: int, index: Any) -> tuple[Any, ...]:
    limits.RANK.check(axis)
    return (*[slice(None)] * axis, index)


def spread(vector: Value, axis: int, rank: int) -> Value:
    """Return a vector with axes added, so that it broadcasts along one of `rank`."""
    return vector[(..., *[None] * (rank - 1 - normalize_axis_index(axis, rank)))]


def broadcast_size(a: int, b: int) -> int:
    if a != b and 1 not in (a, b):
        raise ValueError(f"the sizes {a} and {b} do not broadcast")
    return b if a == 1 else a


def same_padding(size: int, span: int, stride: int) -> int:
    """What a window needs at both ends together, to give ceil(size / stride) results."""
    return max(span - 1 - (size - 1) % stride, 0)


def true_positions(replay: Replay, mask: Value) -> Value:
    """Those of a vector, in order."""
    count = replay.sizes(reduction.sum(mask, dtype="int32"))
    positions: Value = reduction.argsort((~mask).astype("uint8"))[:count]
    return positions


def coordinates(positions: Value, shape: Sequence[Any]) -> list[Value]:
    """Those of the elements at these positions in C order."""
    return [positions // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]
