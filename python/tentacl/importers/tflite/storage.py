"""From the bytes of a buffer to a dense array."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tentacl._core.errors import ModelError


class Compressed(NamedTuple):
    """A level in which parent i has the positions indices[segments[i] : segments[i + 1]]."""

    segments: NDArray[np.int64]
    indices: NDArray[np.int64]


class Sparsity(NamedTuple):
    """A tree whose leaves are the stored values. Axis rank + i lies within blocks of blocked[i]."""

    order: Sequence[int]  # The axis of each level.
    blocked: Sequence[int]
    levels: Sequence[int | Compressed]  # A dense level is just its size.


def elements(raw: NDArray[np.uint8], count: int, dtype: np.dtype[Any], is_int4: bool) -> Any:
    """Return a vector, which may share memory with `raw`."""
    needed = (count + 1) // 2 if is_int4 else count * dtype.itemsize
    if raw.size != needed:
        raise ModelError(f"its buffer has {raw.size} bytes, but {count} elements take {needed}")
    if is_int4:
        low_first = np.stack([raw << 4, raw], axis=1)
        return (low_first.view(np.int8) >> 4).ravel()[:count]
    return raw != 0 if dtype.kind == "b" else raw.view(dtype)


def sparse_positions(shape: tuple[int, ...], sparsity: Sparsity, most: int) -> NDArray[np.intp]:
    """Return where each of at most that many stored values lies in the flattened dense array."""
    order, blocked, levels = sparsity
    rank = len(shape)
    if (
        sorted(order) != list(range(rank + len(blocked)))
        or len(levels) != len(order)
        or len(set(blocked) & set(range(rank))) != len(blocked)
    ):
        raise ModelError(f"its sparse layout does not describe {rank} axes")
    sizes = list(shape)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for i, axis in enumerate(blocked):
        block = levels[order.index(rank + i)]
        if not isinstance(block, int) or block < 1 or shape[axis] % block:
            raise ModelError(f"its sparse blocks do not divide axis {axis} of {shape}")
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    positions = np.zeros(1, np.intp)
    most = max([most, *(len(x.segments) for x in levels if isinstance(x, Compressed))])
    for axis, level in zip(order, levels, strict=True):
        if isinstance(level, int):
            if level != sizes[axis]:
                raise ModelError(f"a level of its sparse layout has {level} of {sizes[axis]} items")
            if len(positions) * level > most:
                raise ModelError("its sparse layout has more items than its buffer")
            offsets = np.arange(level if len(positions) else 0) * strides[axis]
            positions = np.add.outer(positions, offsets).ravel()
            continue
        counts = np.diff(level.segments)
        if (
            len(counts) != len(positions)
            or (counts < 0).any()
            or level.segments[[0, -1]].tolist() != [0, len(level.indices)]
            or ((level.indices < 0) | (level.indices >= sizes[axis])).any()
        ):
            raise ModelError(f"its sparse indices do not fit {shape}")
        positions = np.repeat(positions, counts) + level.indices * strides[axis]
    return positions


def dense(
    raw: NDArray[np.uint8],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    is_int4: bool,
    sparsity: Sparsity | None,
) -> NDArray[Any]:
    """Return a tensor's elements. Those that a sparse one leaves out are stored zeros."""
    if sparsity is None:
        array: NDArray[Any] = elements(raw, math.prod(shape), dtype, is_int4)
    else:
        positions = sparse_positions(shape, sparsity, 2 * raw.size)
        array = np.zeros(math.prod(shape), dtype)
        array[positions] = elements(raw, len(positions), dtype, is_int4)
    return array.reshape(shape)
