"""Queues and arrays, to and from pyopencl's. Importing this imports pyopencl."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import pyopencl as cl
from pyopencl.array import Array

from tentacl._core import native
from tentacl._core.errors import DeviceError
from tentacl._core.native import Device, Tensor


def device_of(queue: cl.CommandQueue) -> Device:
    if not isinstance(queue, cl.CommandQueue):
        raise TypeError(f"adopt: got {queue!r}, but takes a pyopencl.CommandQueue")
    if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise ValueError("adopt: the queue is out of order, but must be in order")
    return native.adopt_queue(queue.device.int_ptr, queue.context.int_ptr, queue.int_ptr)


def queue_of(device: Device) -> cl.CommandQueue:
    return _wrapped(*native.opencl_handles(device))


@cache
def _wrapped(device: int, queue: int) -> cl.CommandQueue:
    # The objects of one driver would crash another.
    if device not in [each.int_ptr for maker in cl.get_platforms() for each in maker.get_devices()]:
        raise DeviceError("pyopencl does not list this device; it has loaded other drivers")
    return cl.CommandQueue.from_int_ptr(queue)


def kernels_of(source: str | None, device: Device) -> SimpleNamespace:
    kernels = cl.Program(queue_of(device).context, source).build().all_kernels() if source else []
    return SimpleNamespace(**{kernel.function_name: kernel for kernel in kernels})


def starts_buffer(tensor: Tensor) -> bool:
    return native.opencl_layout(tensor, False)[1] == 0


def array_of(tensor: Tensor, *, for_good: bool) -> Array:
    """Unless it is `for_good`, the array is valid only while the tensor is."""
    memory, offset, strides, lender = native.opencl_layout(tensor, for_good)
    queue, data = queue_of(tensor.device), cl.Buffer.from_int_ptr(memory)
    if isinstance(lender, Array) and lender.base_data.int_ptr == memory:  # type: ignore[union-attr]
        data = lender.base_data  # It may belong to a pool of pyopencl's.
    return Array(queue, tensor.shape, tensor.dtype, data=data, offset=offset, strides=strides)


def tensor_of(array: Array) -> Tensor:
    if array.queue is None:
        raise ValueError("asarray: the pyopencl array has no queue; pass x.with_queue(queue)")
    device = device_of(array.queue)
    if array.size == 0:
        return native.empty(array.shape, array.dtype, device)
    buffer: Any = array.base_data
    if not isinstance(buffer, cl.MemoryObjectHolder):
        raise TypeError("asarray: a pyopencl array must lie in a buffer, not in SVM")
    if array.events:  # They may be of other queues.
        cl.enqueue_barrier(array.queue, wait_for=array.events)
    read_only = bool(buffer.flags & cl.mem_flags.READ_ONLY)
    # Views of one buffer are then seen to overlap.
    whole: Any = buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT) or buffer
    start: Any = buffer.get_info(cl.mem_info.OFFSET)
    return native.borrow_opencl(array, whole.int_ptr, start, device, read_only)
