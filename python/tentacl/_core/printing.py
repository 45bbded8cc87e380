"""A Tensor's repr."""

import math
from typing import TYPE_CHECKING

import numpy as np

from tentacl._core.errors import DeviceError

if TYPE_CHECKING:
    from tentacl._core.native import Tensor


def _values(tensor: "Tensor", is_summarised: bool, prefix: str) -> str:
    """Only the corners that will be shown are fetched, with one more item where NumPy cuts."""
    edge, part = np.get_printoptions()["edgeitems"], tensor[...]
    for axis, size in enumerate(tensor.shape):
        if is_summarised and size > 2 * edge + 1:
            before = (slice(None),) * axis
            ends = part[(*before, slice(2 * edge + 1))].copy()
            ends[(*before, slice(edge + 1, None))] = part[(*before, slice(size - edge, None))]
            part = ends[...]
    threshold = 0 if is_summarised else None
    return np.array2string(part.numpy(), separator=", ", prefix=prefix, threshold=threshold)


def tensor_repr(tensor: "Tensor") -> str:
    prefix = f"{type(tensor).__name__}("
    is_summarised = math.prod(tensor.shape) > np.get_printoptions()["threshold"]
    shape, details = f"shape={tensor.shape}", f"dtype={tensor.dtype}, device={tensor.device.id!r}"
    if tensor.closed:
        return f"{prefix}{shape}, {details}, closed)"
    try:
        values = _values(tensor, is_summarised, prefix)
    except (DeviceError, MemoryError, NotImplementedError):
        return f"{prefix}{shape}, {details})"
    if is_summarised or (tensor.size == 0 and tensor.ndim > 1):
        details = f"{shape}, {details}"
    return f"{prefix}{values}, {details})"
