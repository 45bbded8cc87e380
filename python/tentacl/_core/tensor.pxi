cdef class Tensor(TensorBase):
    """An array on a device. Operators on Tensors queue their work and return Tensors there.

    >>> np.maximum(tc.asarray([-1, 2], "float32", device="cpu"), 0) + 1
    Tensor([1., 3.], dtype=float32, device='cpu')
    """

    cdef cpp.TensorView view
    cdef cpp.UniqueTensor storage  # Closed where `base` has the memory.
    cdef object base  # The Tensor that this one is a view of, or what lends the memory.
    cdef bint read_only
    cdef object __weakref__

    def __cinit__(self):
        self.view.device = host

    def __init__(self, *args, **kwargs):
        raise TypeError("tensors come from tentacl.asarray, empty, zeros, full and UniqueTensor")

    cdef inline Tensor owner(self):
        return <Tensor>self.base if isinstance(self.base, Tensor) else self

    cdef inline Tensor open_owner(self):
        cdef Tensor owner = self.owner()
        if owner.base is None and owner.storage.closed():
            raise ValueError("the tensor is closed, or is a view of one that is")
        return owner

    cdef cpp.Buffer share(self) except *:
        """Keeps the memory for as long as the result lives; empty for what lends the memory."""
        cdef Tensor owner = self.open_owner()
        return owner.storage.share().buffer if owner.base is None else cpp.Buffer()

    cdef int allocate(self, const cpp.TensorInfo& info, cpp.Device* device) except -1:
        self.storage = cpp.UniqueTensor(info, device[0])
        self.view = self.storage.view()
        return 0

    cdef SubTensor sub(self, int64_t offset, const cpp.TensorInfo& layout):
        cdef SubTensor result = SubTensor.__new__(SubTensor)
        result.base = self.open_owner()
        result.view = self.view.sub(offset, layout)
        result.read_only = self.read_only
        return result

    cdef SubTensor view_like(self, rearrange):
        """The view that `rearrange` would make of an array, so NumPy's rules and errors hold.

        It sees a stand-in of one-byte elements with no memory behind it, which it must not read.
        """
        cdef char* origin = <char*>(<size_t>1 << 62)
        cdef cnp.ndarray result = rearrange(
            array_over(origin, self.view.info, numpy_dtype(cpp.DType.Bool), 0)
        )
        cdef cpp.TensorView view
        borrow(result, view, "indexing")
        view.info.dtype = self.view.info.dtype
        return self.sub(<char*>view.address.memory - origin if result.size else 0, view.info)

    @property
    def shape(self):
        return tuple_of(self.view.info.shape)

    @property
    def strides(self):
        """In bytes, as NumPy's."""
        return tuple([step * self.dtype.itemsize for step in tuple_of(self.view.info.strides)])

    @property
    def dtype(self):
        return numpy_dtype(self.view.info.dtype)

    @property
    def ndim(self):
        return self.view.info.rank()

    @property
    def size(self):
        return self.view.info.size()

    @property
    def nbytes(self):
        return self.view.info.bytes()

    @property
    def device(self):
        return wrap_device(self.view.device)

    @property
    def closed(self):
        """Whether this tensor, or the one that it is a view of, has been closed."""
        cdef Tensor owner = self.owner()
        return owner.base is None and owner.storage.closed()

    @property
    def T(self):
        return self.transpose()

    def transpose(self, *axes):
        """Return a view with the axes in another order; by default, reversed."""
        return self.view_like(operator.methodcaller("transpose", *axes))

    def swapaxes(self, first, second):
        """Return a view with two axes exchanged."""
        return self.view_like(operator.methodcaller("swapaxes", first, second))

    def broadcast_to(self, shape):
        """Return a read-only view that repeats the elements to fill a shape."""
        cdef SubTensor view = self.view_like(partial(np.broadcast_to, shape=shape))
        view.read_only = True
        return view

    def reshape(self, *shape):
        """Return the elements in another shape: a view where the strides allow, else a copy."""
        resolved = np.broadcast_to(False, self.shape).reshape(*shape).shape
        cdef cpp.TensorInfo target = make_info(resolved, self.dtype, "reshape")
        cdef cpp.OptionalInfo layout = self.view.info.reshaped(target.shape)
        return self.sub(0, layout.value()) if layout.has_value() else self.copy().reshape(resolved)

    def __getitem__(self, index):
        items = [basic_index(item) for item in (index if isinstance(index, tuple) else (index,))]
        if Ellipsis not in items:
            items.append(Ellipsis)  # Gives a view even of one element.
        return self.view_like(operator.itemgetter(tuple(items)))

    def __setitem__(self, index, value):
        cdef Tensor target = self[index]
        cdef cpp.TensorView scalar
        if not describe_scalar(value, scalar):
            if not isinstance(value, Tensor):
                value = as_array(value, "assignment", self.dtype)
            while value.ndim > target.ndim and len(value) == 1:
                value = value[0, ...]
            if any(a not in (1, b) for a, b in zip(value.shape[::-1], target.shape[::-1])):
                raise ValueError(f"cannot assign shape {value.shape} to shape {target.shape}")
        invoke("copy", (value,), {"dtype": self.dtype}, target, self.device, TENSORS)

    def __len__(self):
        if self.view.info.rank() == 0:
            raise TypeError("a 0-d tensor has no len()")
        return self.view.info.shape[0]

    def __contains__(self, value):
        return (self == value).numpy().any()

    def __iter__(self):
        return map(self.__getitem__, range(len(self)))

    def numpy(self, *, copy=True):
        """Return the values as an array. With copy=False it shares a CPU tensor's memory."""
        if copy:
            return invoke("copy", (self,), None, None, None, ARRAYS)
        cdef Tensor owner = self.open_owner()
        if not self.view.device.is_host:
            raise ValueError(f"numpy: a tensor on {self.device} cannot be read without a copy")
        base = memory_of(owner.storage) if owner.base is None else owner.base
        return export(self.view, base, not self.read_only)

    def __array__(self, dtype=None, copy=None):
        copies = not self.view.device.is_host if copy is None else copy
        return np.asarray(self.numpy(copy=copies), dtype, copy=None if copy else copy)

    def __getbuffer__(self, Py_buffer* view, int flags):
        if not self.view.device.is_host:
            raise BufferError(f"a tensor on {self.device} has no buffer on the host")
        PyObject_GetBuffer(self.numpy(copy=False), view, flags)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        """A tensor on OpenCL is exported only as a copy, to a consumer that asks for the CPU."""
        if not self.view.device.is_host and (dl_device != (DLPACK_CPU, 0) or copy is False):
            raise BufferError(f'a tensor on {self.device} is exported as x.to("cpu")')
        if self.view.device.is_host and min(self.strides, default=0) < 0 and not copy:
            # PyTorch would abort the process.
            raise BufferError("a reversed view of a tensor is exported as x.copy()")
        options = {"max_version": max_version, "dl_device": dl_device, "copy": copy}
        given = {key: value for key, value in options.items() if value is not None}
        return array_to_dlpack(self.__array__(), given | {"stream": stream})

    def __dlpack_device__(self):
        if self.view.device.is_host:
            return DLPACK_CPU, 0
        return DLPACK_OPENCL, int(self.device.id.removeprefix("opencl:"))

    def to_pyopencl(self):
        """Return a pyopencl Array that shares an OpenCL tensor's memory, on its device's queue."""
        with importing:
            from tentacl._core.opencl_sharing import array_of

        return array_of(self, for_good=True)

    def to(self, device):
        """Return a copy on a device."""
        return to_tensor(self, None, device)

    def copy(self):
        """Return a C-order copy on the same device."""
        return self.to(self.device)

    def astype(self, dtype, *, copy=True):
        """Return the values in another dtype; with copy=False, itself if it has that one."""
        if not copy and as_dtype(dtype) == self.dtype:
            return self
        return call("astype", (self,), None, None, {"dtype": as_dtype(dtype)})

    def item(self):
        """Return the one element as a Python scalar."""
        return self.numpy().item()

    def tolist(self):
        """Return the values as nested lists."""
        return self.numpy().tolist()

    def __bool__(self):
        return bool(self.numpy())

    def __int__(self):
        return int(self.item())

    def __float__(self):
        return float(self.item())

    def __complex__(self):
        return complex(self.item())

    def __index__(self):
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError("only a 0-d tensor of integers can be an index")
        return self.item()

    def __round__(self, digits=None):
        return round(self.item(), digits)

    def __format__(self, spec):
        return format(self.item() if spec else str(self), spec)

    def __reduce__(self):
        return to_tensor, (self.numpy(), None, self.device)

    def __repr__(self):
        return tensor_repr(self)


cdef class SubTensor(Tensor):
    """A view of another tensor's memory, from indexing, transposing or reshaping.

    >>> t = tc.zeros(3, device="cpu")
    >>> t[1:][0] = 5
    >>> t
    Tensor([0., 5., 0.], dtype=float32, device='cpu')
    """


cdef class UniqueTensor(Tensor):
    """A tensor whose memory is let go by close(), or on leaving a `with` block.

    Its values are undefined at first. It cannot be copied or pickled by accident.

    >>> with tc.UniqueTensor((2, 2), device="cpu") as u:
    ...     u[...] = 1
    >>> u.closed
    True
    """

    def __init__(self, shape, dtype="float32", *, device=None):
        if self.view.address.memory != NULL:
            raise TypeError("a UniqueTensor is initialised once")
        cdef cpp.TensorInfo info = (
            (<TensorInfo>shape).info
            if isinstance(shape, TensorInfo)
            else make_info(shape, dtype, "UniqueTensor")
        )
        self.allocate(info, device_to_hold(device, info))

    def close(self):
        """Invalidate the tensor and its views. Queued work and exported arrays keep the memory."""
        self.storage.close()

    def __enter__(self):
        self.open_owner()
        return self

    def __exit__(self, *exception):
        self.close()

    def __reduce__(self):
        raise TypeError("a UniqueTensor has one owner; use .copy() for a Tensor of its values")


cdef basic_index(item):
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, (int, np.integer)) and not isinstance(item, bool):
        return operator.index(item)
    raise IndexError(f"a tensor's indices are integers, slices, ... and None, not {type(item)}")


cdef Tensor new_tensor(const cpp.TensorInfo& info, cpp.Device* device):
    cdef Tensor tensor = Tensor.__new__(Tensor)
    tensor.allocate(info, device)
    return tensor


def empty(shape, dtype, device):
    cdef cpp.TensorInfo info = make_info(shape, dtype, "empty")
    return new_tensor(info, device_to_hold(device, info))


def to_tensor(value, dtype, device):
    """Copy a tensor or anything array-like to a device."""
    if not isinstance(value, Tensor):
        value = as_array(value, "asarray", None if dtype is None else as_dtype(dtype))
    dtype = value.dtype if dtype is None else dtype
    cdef cpp.TensorInfo info = make_info(value.shape, dtype, "asarray")
    target = wrap_device(device_to_hold(device, info))
    return invoke("copy", (value,), {"dtype": dtype}, None, target, TENSORS)


def borrow_array(array):
    """Return a CPU tensor over the memory of an array, or of what has DLPack or a buffer."""
    cdef Tensor tensor = Tensor.__new__(Tensor)
    if not isinstance(array, cnp.ndarray):
        if hasattr(array, "__dlpack__"):
            array = array_from_dlpack(array)
        elif PyObject_CheckBuffer(array):
            array = np.asarray(memoryview(array))
        else:
            raise ValueError(f"asarray: a {type(array).__name__} cannot be used without a copy")
    # A view of its own keeps the memory even from ndarray.resize.
    tensor.base = as_array(array, "asarray").view()
    if not borrow(tensor.base, tensor.view, "asarray"):
        raise ValueError("asarray: an unaligned or byte-swapped array needs a copy")
    tensor.read_only = not array.flags.writeable
    return tensor
