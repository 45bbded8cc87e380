"""New tensors. With "auto", they go to the best GPU if there is one, else to the CPU."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tentacl._core import native
from tentacl._core.imports import importing
from tentacl._core.native import Tensor
from tentacl._core.types import DeviceLike, Operand, Shape


def asarray(
    x: Operand, dtype: DTypeLike | None = None, *, device: DeviceLike = None, copy: bool = True
) -> Tensor:
    """Return a Tensor of the values; a Tensor stays on its device unless another is named.

    With copy=False the result shares memory with `x`, or ValueError is raised. That works for an
    array, a pyopencl Array, and whatever has DLPack or the buffer protocol on the CPU.

    >>> tc.asarray([1, 2], "float32", device="cpu")
    Tensor([1., 2.], dtype=float32, device='cpu')
    """
    if native.is_pyopencl_array(x):
        with importing:
            from tentacl._core.opencl_sharing import tensor_of

        x = tensor_of(x)  # type: ignore[arg-type]
    if copy:
        if device is None and isinstance(x, Tensor):
            device = x.device
        return native.to_tensor(x, dtype, device)
    tensor = x[...] if isinstance(x, Tensor) else native.borrow_array(x)
    if device not in (None, "auto") and native.get_device(device) != tensor.device:
        raise ValueError(f"asarray: moving from {tensor.device} to {device} needs a copy")
    if dtype is not None and native.as_dtype(dtype) != tensor.dtype:
        raise ValueError(f"asarray: converting {tensor.dtype} to {dtype} needs a copy")
    return tensor


def from_dlpack(x: Any, /) -> Tensor:
    """Return a Tensor that shares the memory of another library's tensor on the CPU.

    >>> tc.from_dlpack(np.arange(3, dtype="int8"))
    Tensor([0, 1, 2], dtype=int8, device='cpu')
    """
    return asarray(x, copy=False)


def empty(shape: Shape, dtype: DTypeLike = "float32", *, device: DeviceLike = None) -> Tensor:
    """Return a Tensor whose values are undefined.

    >>> tc.empty((2, 3), device="cpu").shape
    (2, 3)
    """
    return native.empty(shape, dtype, device)


def full(
    shape: Shape, fill_value: Operand, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Tensor:
    """Return a Tensor filled with a value. A float scalar gives float32 unless told otherwise.

    >>> tc.full(2, 1.5, device="cpu").numpy()
    array([1.5, 1.5], dtype=float32)
    """
    if dtype is None:
        given = fill_value if isinstance(fill_value, Tensor) else np.asarray(fill_value)
        dtype = "float32" if isinstance(fill_value, float) else given.dtype
    tensor = empty(shape, dtype, device=device)
    tensor[...] = fill_value
    return tensor


def zeros(shape: Shape, dtype: DTypeLike = "float32", *, device: DeviceLike = None) -> Tensor:
    """Return a Tensor of zeros.

    >>> tc.zeros(2, "int32", device="cpu").numpy()
    array([0, 0], dtype=int32)
    """
    return full(shape, 0, native.as_dtype(dtype), device=device)
