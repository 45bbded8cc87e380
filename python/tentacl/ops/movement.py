"""Operators that move elements without changing them."""

from collections.abc import Iterable

import numpy as np

from tentacl._core.native import Tensor, call
from tentacl._core.types import DeviceLike, Operand, Out, Result


def concatenate(
    arrays: Iterable[Operand], axis: int | None = 0, *, out: Out = None, device: DeviceLike = None
) -> Result:
    """Join arrays along an existing axis; with axis=None, after flattening them.

    >>> tc.concatenate([[1, 2], [3]])
    array([1, 2, 3])
    """
    if axis is None:
        arrays = [x.reshape(-1) if isinstance(x, Tensor) else np.ravel(x) for x in arrays]
    return call("concatenate", tuple(arrays), out, device, {"axis": axis})
