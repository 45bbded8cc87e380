"""The arguments of NumPy's views, checked and normalised for shapes that may have Dims."""

from typing import Any

import numpy as np

from tentacl._core.dims import Dim, Size, as_size, derive, differ, same

VIEWS = frozenset({"reshape", "transpose", "slice", "broadcast_to"})
# For each axis: the first position, the count and the step.
type Ranges = tuple[tuple[Size, Size, Size], ...]


def _position(index: int, size: int) -> int:
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for an axis of size {size}")
    return index % size


def _first(size: int, *bounds: int | None) -> int:
    return range(size)[slice(*bounds)].start


def _count(size: int, *bounds: int | None) -> int:
    return len(range(size)[slice(*bounds)])


def _range(item: slice, size: Size) -> tuple[Size, Size, Size]:
    start, stop, step = (x if x is None else as_size(x) for x in (item.start, item.stop, item.step))
    step = 1 if step is None else step
    if same(step, 0):
        raise ValueError("slice step cannot be zero")
    if same(step, 1) and (start is None or same(start, 0)) and (stop is None or same(stop, size)):
        return 0, size, 1
    return derive(_first, size, start, stop, step), derive(_count, size, start, stop, step), step


def indexed(shape: tuple[Size, ...], index: Any) -> tuple[Ranges, tuple[Size, ...]]:
    """Return the ranges that a basic index takes, and the shape that it gives them."""
    items = list(index) if isinstance(index, tuple) else [index]
    for item in items:
        is_number = isinstance(item, int | np.integer | Dim) and not isinstance(item, bool)
        if not (is_number or isinstance(item, slice) or item is None or item is ...):
            raise IndexError(
                f"a value's indices are integers, slices, ... and None, not {type(item)}; "
                "use tentacl.take"
            )
    gaps = [position for position, item in enumerate(items) if item is ...]
    spare = len(shape) - sum(item is not None and item is not ... for item in items)
    if spare < 0 or len(gaps) > 1:
        raise IndexError(f"too many indices for {len(shape)} dimensions")
    gap = gaps[0] if gaps else len(items)
    items[gap : gap + 1] = [slice(None)] * spare
    ranges: list[tuple[Size, Size, Size]] = []
    result: list[Size] = []
    for item in items:
        if item is None:
            result.append(1)
        elif isinstance(item, slice):
            ranges.append(_range(item, shape[len(ranges)]))
            result.append(ranges[-1][1])
        else:
            ranges.append((derive(_position, as_size(item), shape[len(ranges)]), 1, 1))
    return tuple(ranges), tuple(result)


def permutation(rank: int, axes: tuple[Any, ...]) -> tuple[int, ...]:
    """Return the order of axes that the arguments of ndarray.transpose ask for."""
    return np.empty(range(rank), bool).transpose(*axes).shape


def inverse(order: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(order.index(axis) for axis in range(len(order)))


def broadcast(shape: tuple[Size, ...], target: Any) -> tuple[Size, ...]:
    sizes = tuple(map(as_size, target if np.iterable(target) else [target]))
    pairs = zip(shape[::-1], sizes[::-1], strict=False)
    if (
        len(shape) > len(sizes)
        or any(differ(own, 1) and differ(own, size) for own, size in pairs)
        or any(isinstance(size, int) and size < 0 for size in sizes)
    ):
        raise ValueError(f"cannot broadcast {shape} to {sizes}")
    return sizes
