@cython.final
cdef class TensorInfo:
    """The shape and dtype of a tensor, without its memory.

    >>> tc.TensorInfo((2, 3), "int16").nbytes
    12
    """

    cdef cpp.TensorInfo info

    def __init__(self, shape, dtype="float32"):
        self.info = make_info(shape, dtype, "TensorInfo")

    @property
    def shape(self):
        return tuple_of(self.info.shape)

    @property
    def dtype(self):
        return numpy_dtype(self.info.dtype)

    @property
    def ndim(self):
        return self.info.rank()

    @property
    def size(self):
        return self.info.size()

    @property
    def nbytes(self):
        return self.info.bytes()

    def __eq__(self, other):
        if not isinstance(other, TensorInfo):
            return NotImplemented
        return self.shape == other.shape and self.dtype == other.dtype

    def __hash__(self):
        return hash((self.shape, self.dtype))

    def __reduce__(self):
        return TensorInfo, (self.shape, self.dtype)

    def __repr__(self):
        return f"TensorInfo({self.shape}, {self.dtype.name!r})"


cdef list wrap_infos(vector[cpp.TensorInfo] infos):
    return [TensorInfo(tuple_of(info.shape), numpy_dtype(info.dtype)) for info in infos]


cdef vector[cpp.TensorInfo] unwrap_infos(infos, str name) except *:
    cdef vector[cpp.TensorInfo] result
    for info in infos:
        if not isinstance(info, (TensorInfo, Tensor, cnp.ndarray)):
            raise TypeError(f"{name}: an operand is described by a TensorInfo, not by {info!r}")
        result.push_back(make_info(info.shape, info.dtype, name))
    return result


cdef tuple as_tensors(tensors, str role):
    if isinstance(tensors, (Tensor, cnp.ndarray)):
        raise TypeError(f"TensorPack: {role} must be a list of tensors, not one tensor")
    result = tuple([borrow_array(x) if isinstance(x, cnp.ndarray) else x for x in tensors])
    for tensor in result:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"TensorPack: {role} holds a {type(tensor).__name__}, not a Tensor")
        if role != "src" and (<Tensor>tensor).read_only:
            raise ValueError(f"TensorPack: {role} holds a read-only tensor")
    return result


@cython.final
cdef class TensorPack:
    """The tensors of one run of an Operator. Arrays count as tensors on the CPU.

    >>> len(tc.TensorPack(src=[np.ones(2), np.ones(2)], dst=[np.empty(2)]).src)
    2
    """

    cdef readonly tuple src
    cdef readonly tuple dst
    cdef readonly tuple workspace

    def __cinit__(self, src=(), dst=(), workspace=None):
        self.src = as_tensors(src, "src")
        self.dst = as_tensors(dst, "dst")
        self.workspace = as_tensors(() if workspace is None else workspace, "workspace")

    cdef int lend(self, cpp.TensorPack& pack, vector[cpp.Buffer]& held) except -1:
        cdef Tensor tensor
        for tensor in self.src + self.dst + self.workspace:
            held.push_back(tensor.share())
        for tensor in self.src:
            pack.src.push_back(tensor.view)
        for tensor in self.dst:
            pack.dst.push_back(tensor.view)
        for tensor in self.workspace:
            pack.workspace.push_back(tensor.view)
        return 0

    def __repr__(self):
        return f"TensorPack(src={self.src}, dst={self.dst}, workspace={self.workspace})"


@cython.final
cdef class Operator:
    """An operator configured for fixed shapes and dtypes on one device. It holds no tensors.

    `name` and the keyword parameters are those of the function.

    >>> x, y = np.float32([-1, 2]), np.empty(2, "float32")
    >>> tc.Operator("relu", [x], device="cpu").run(tc.TensorPack(src=[x], dst=[y]))
    >>> y
    array([0., 2.], dtype=float32)
    """

    cdef unique_ptr[cpp.Operator] native
    cdef readonly str name
    cdef readonly Device device

    def __cinit__(self, str name not None, infos, *, device=None, **parameters):
        cdef vector[cpp.TensorInfo] sources = unwrap_infos(infos, name)
        cdef cpp.AttrWriter attrs
        write_parameters(attrs, parameters, name)
        cdef string native_name = name
        self.name = name
        self.device = get_device(device)
        with nogil:
            self.native.reset(new cpp.Operator(native_name, sources, attrs, self.device.native))
        emit_logs()

    @staticmethod
    def validate(str name not None, infos, **parameters):
        """Return the infos of the results, or raise as the call would. No device is touched."""
        cdef cpp.AttrWriter attrs
        write_parameters(attrs, parameters, name)
        return wrap_infos(cpp.Operator.validate(name, unwrap_infos(infos, name), attrs))

    @property
    def outputs(self):
        """The infos of the results."""
        return wrap_infos(self.native.get().results())

    @property
    def workspace(self):
        """The infos of the workspace tensors that a pack may bring."""
        return wrap_infos(self.native.get().workspace())

    def prepare(self, TensorPack pack not None):
        """Declare the pack's weights and bias constant: they are copied and packed now, once."""
        cdef cpp.TensorPack views
        cdef vector[cpp.Buffer] held
        pack.lend(views, held)
        with nogil:
            self.native.get().prepare(views)
        emit_logs()

    def run(self, TensorPack pack not None):
        """Run on the CPU, or queue on OpenCL."""
        cdef cpp.TensorPack views
        cdef vector[cpp.Buffer] held
        pack.lend(views, held)
        with nogil:
            self.native.get().run(views)
        emit_logs()

    def __repr__(self):
        return f"<Operator {self.name} on {self.device}>"
