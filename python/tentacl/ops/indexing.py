"""Picking and placing elements by index. A negative index counts from the end.

An index out of range raises IndexError before anything is written.
"""

from typing import Literal

from tentacl._core.native import call
from tentacl._core.types import (
    DeviceLike,
    Operand,
    Out,
    Result,
)


def take(
    x: Operand,
    indices: Operand,
    axis: int | None = None,
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Pick slices along an axis; by default, elements of the flattened array.

    >>> tc.take([[1, 5], [4, 2]], [1, 1], axis=1)
    array([[5, 5],
           [2, 2]])
    """
    return call("take", (x, indices), out, device, {"axis": axis})


def take_along_axis(
    x: Operand,
    indices: Operand,
    axis: int | None = -1,
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Pick, in each line along an axis, the elements that the matching line of indices names.

    >>> tc.take_along_axis([[1, 5], [4, 2]], [[1], [0]], axis=1)
    array([[5],
           [4]])
    """
    return call("take_along_axis", (x, indices), out, device, {"axis": axis})


def gather_nd(
    x: Operand, indices: Operand, batch_dims: int = 0, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Pick the slices whose leading coordinates are the last axis of `indices`.

    The first `batch_dims` axes of both are matched one to one instead.

    >>> tc.gather_nd([[1, 5], [4, 2]], [[0, 1], [1, 0]])
    array([5, 4])
    """
    return call("gather_nd", (x, indices), out, device, {"batch_dims": batch_dims})


def scatter_nd(
    x: Operand,
    indices: Operand,
    updates: Operand,
    *,
    reduction: Literal["none", "add", "multiply", "max", "min"] = "none",
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a copy of x with the slices that gather_nd would pick replaced, or combined.

    Updates to one place are applied in order, so with no reduction the last one wins.

    >>> tc.scatter_nd([0, 0, 0], [[2], [0], [2]], [1, 2, 3], reduction="add")
    array([2, 0, 4])
    """
    return call("scatter_nd", (x, indices, updates), out, device, {"reduction": reduction})
