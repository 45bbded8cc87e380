# Sharing memory with other libraries: DLPack on the CPU, and OpenCL's own objects.

cdef enum:
    DLPACK_CPU = 1
    DLPACK_OPENCL = 4
    DLPACK_UINT = 1
    DLPACK_BFLOAT = 4
    # In bytes: of the code of the dtype in a DLTensor, and of that in a DLManagedTensorVersioned.
    DLPACK_CODE_OFFSET = 20
    DLPACK_TENSOR_OFFSET = 32


cdef uint8_t* dlpack_code(capsule) except NULL:
    """NumPy's DLPack lacks bfloat16, which therefore goes through it under the code of uint16."""
    cdef const char* name = PyCapsule_GetName(capsule)
    cdef uint8_t* code = <uint8_t*>PyCapsule_GetPointer(capsule, name) + DLPACK_CODE_OFFSET
    return code + (DLPACK_TENSOR_OFFSET if name == "dltensor_versioned" else 0)


cdef array_to_dlpack(cnp.ndarray array, dict options):
    if array.dtype.name != "bfloat16":
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    dlpack_code(capsule)[0] = DLPACK_BFLOAT
    return capsule


@cython.final
@cython.internal
cdef class Relabelled:
    """Exports what its source does, but bfloat16 as uint16."""

    cdef object source
    cdef bint was_bfloat

    def __dlpack__(self, **options):
        capsule = self.source.__dlpack__(**options)
        self.was_bfloat = dlpack_code(capsule)[0] == DLPACK_BFLOAT
        if self.was_bfloat:
            dlpack_code(capsule)[0] = DLPACK_UINT
        return capsule


cdef cnp.ndarray array_from_dlpack(source):
    if hasattr(source, "is_neg") and source.is_neg():  # PyTorch would export the wrong signs.
        raise ValueError("a tensor with PyTorch's negative bit is passed as x.resolve_neg()")
    cdef Relabelled relabelled = Relabelled.__new__(Relabelled)
    relabelled.source = source
    array = np.from_dlpack(relabelled)
    return array.view(as_dtype("bfloat16")) if relabelled.was_bfloat else array


cpdef bint is_pyopencl_array(value):
    module = sys.modules.get("pyopencl.array")
    return module is not None and isinstance(value, module.Array)


cdef cpp.Device* opencl_device(Device device) except NULL:
    if device.native.is_host:
        raise ValueError("only an OpenCL device has a queue and buffers, not the CPU")
    return device.native


def adopt_queue(uintptr_t device, uintptr_t context, uintptr_t queue):
    """Return the device that uses a queue, which must be in order."""
    start_opencl()
    cdef cpp.Device* native
    with nogil:
        native = cpp.adopt(device, context, queue)
    return wrap_device(native)


def opencl_handles(Device device not None):
    """Return the addresses of a device's cl_device_id and cl_command_queue."""
    cdef cpp.Device* native = opencl_device(device)
    return cpp.device_handle(cpp.backend_of(native)), cpp.queue_handle(cpp.backend_of(native))


def opencl_layout(Tensor tensor not None, bint for_good):
    """Return the address of a tensor's cl_mem, its offset and strides in bytes, and any lender.

    With `for_good` that buffer never returns to the pool, so that the caller may retain it.
    """
    cdef cpp.Device* native = opencl_device(tensor.device)
    cdef cpp.Address address = tensor.view.address
    if tensor.share().get() != NULL and for_good:
        cpp.never_reuse(cpp.backend_of(native), address.memory)
    return <uintptr_t>address.memory, address.offset, tensor.strides, tensor.owner().base


def borrow_opencl(array, uintptr_t memory, start, Device device not None, bint read_only):
    """Return a tensor over a pyopencl array, whose buffer begins at `start` in a cl_mem."""
    cdef Tensor tensor = Tensor.__new__(Tensor)
    tensor.view.info = make_info(array.shape, array.dtype, "asarray")
    size = array.dtype.itemsize
    if not array.dtype.isnative or any([x % size for x in (array.offset, *array.strides)]):
        raise ValueError("asarray: an unaligned or byte-swapped pyopencl array cannot be used")
    tensor.view.info.strides = dims_of([step // size for step in array.strides])
    cdef cpp.Extent extent = tensor.view.info.extent()
    first, end = array.offset + extent.begin * size, array.offset + extent.end * size
    if first < 0 or end > array.base_data.size:
        raise ValueError("asarray: the pyopencl array does not fit in its buffer")
    tensor.view.device = opencl_device(device)
    tensor.view.address.memory, tensor.view.address.offset = <void*>memory, start + array.offset
    tensor.base, tensor.read_only = array, read_only
    return tensor
