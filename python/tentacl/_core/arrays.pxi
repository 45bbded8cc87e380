# NumPy's dtypes and arrays, to and from the core's.

cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype, void*, object) except -1
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, cnp.npy_intp*, cnp.npy_intp*, void*, int, void*
    )

cdef enum:
    MAX_DIMS = 64
    # Smaller results come from NumPy's allocator, which is quicker; larger ones from the pool.
    POOLED_BYTES = 16384

# bfloat16 is filled in when it is first met, so that ml_dtypes is imported only if it is used.
cdef list numpy_dtypes = [
    None if i == <int>cpp.DType.BFloat16 else np.dtype(cpp.name_of(<cpp.DType>i))
    for i in range(cpp.kDTypeCount)
]
# By type number. Several numbers may stand for one dtype, as long and long long do.
cdef vector[int] dtype_codes = codes_by_number()


cdef vector[int] codes_by_number() except *:
    cdef vector[int] codes = [-1] * cnp.NPY_NTYPES_LEGACY
    for character in np.typecodes["All"]:
        for code, known in enumerate(numpy_dtypes):
            if known is not None and known == np.dtype(character):
                codes[np.dtype(character).num] = code
    return codes


cpdef cnp.dtype as_dtype(value):
    if isinstance(value, cnp.dtype):
        return value
    if isinstance(value, str) and value == "bfloat16":
        with importing:
            __import__("ml_dtypes")  # This teaches NumPy the name.
    return np.dtype(value)


cdef inline cnp.dtype numpy_dtype(cpp.DType dtype):
    return <cnp.dtype>PyList_GET_ITEM(numpy_dtypes, <int>dtype)


cdef inline int dtype_code(cnp.dtype dtype, str name) except -1:
    if <size_t>dtype.type_num < dtype_codes.size() and dtype_codes[dtype.type_num] >= 0:
        return dtype_codes[dtype.type_num]
    if dtype.name == "bfloat16":
        numpy_dtypes[<int>cpp.DType.BFloat16] = dtype
        return <int>cpp.DType.BFloat16
    supported = ", ".join([cpp.name_of(<cpp.DType>i) for i in range(cpp.kDTypeCount)])
    raise TypeError(f"{name}: got dtype {dtype}, but the dtypes are {supported}")


cdef tuple tuple_of(const cpp.Dims& dims):
    return tuple([(<cpp.Dims&>dims)[axis] for axis in range(dims.size())])


cdef cpp.TensorInfo make_info(shape, dtype, str name) except *:
    cdef cpp.Dims dims
    for size in shape if type(shape) is tuple or np.iterable(shape) else (shape,):
        try:
            dims.push_back(size if type(size) is int else operator.index(size))
        except OverflowError:
            raise ValueError(f"{name}: shape {shape} is too large") from None
    return cpp.TensorInfo(dims, <cpp.DType>dtype_code(as_dtype(dtype), name))


cdef inline bint borrow(cnp.ndarray array, cpp.TensorView& view, str name) except -1:
    """Describe an array in `view`. False if kernels cannot read it as it is stored."""
    cdef int rank = cnp.PyArray_NDIM(array)
    cdef cpp.DType dtype = <cpp.DType>dtype_code(array.descr, name)
    if rank > cpp.kMaxRank:
        raise ValueError(f"{name}: an array has {rank} dimensions, but the limit is {cpp.kMaxRank}")
    view.device = host
    view.address.memory = cnp.PyArray_DATA(array)
    view.address.offset = 0
    view.info.dtype = dtype
    view.info.weak = False
    view.info.shape.resize(rank)
    view.info.strides.resize(rank)
    cdef int shift = __builtin_ctz(cpp.size_of(dtype)), axis
    cdef int64_t remainders = 0
    for axis in range(rank):
        view.info.shape[axis] = cnp.PyArray_DIM(array, axis)
        view.info.strides[axis] = cnp.PyArray_STRIDE(array, axis) >> shift
        if cnp.PyArray_DIM(array, axis) > 1:
            remainders |= cnp.PyArray_STRIDE(array, axis)
    return remainders & ((1 << shift) - 1) == 0 and cnp.PyArray_ISBEHAVED_RO(array)


cdef extern from *:
    int __builtin_ctz(unsigned)


cpdef cnp.ndarray as_array(value, str name, dtype=None):
    """`dtype` is only for Python's numbers and lists, which NumPy then checks against its range."""
    if type(value) is cnp.ndarray:
        return value
    # Checking the class by name spares importing numpy.ma.
    if "MaskedArray" in [kind.__name__ for kind in type(value).__mro__]:
        raise TypeError(f"{name}: a masked array would lose its mask; pass x.filled(value)")
    if is_pyopencl_array(value):
        raise TypeError(f"{name}: a pyopencl array is used as tentacl.asarray(x, copy=False)")
    # PyTorch's __array__ refuses bfloat16.
    if hasattr(value, "__dlpack__") and not isinstance(value, (cnp.ndarray, Tensor)):
        if not hasattr(value, "__array__") or "bfloat16" in str(getattr(value, "dtype", "")):
            return array_from_dlpack(value)
    return np.asarray(value, dtype if isinstance(value, (int, float, list, tuple, range)) else None)


cpdef cnp.ndarray well_stored(cnp.ndarray array):
    """A copy that is aligned, and in this machine's byte order."""
    return array.astype(array.dtype.newbyteorder("="))


@cython.final
@cython.internal
cdef class Memory:
    """The base of an array that lives in a tensor's buffer."""

    cdef cpp.Buffer buffer

    def __getbuffer__(self, Py_buffer* view, int flags):
        """NumPy lets an array be made writable again only if its base says that it is."""
        PyBuffer_FillInfo(view, self, self.buffer.get(), 0, False, flags)


cdef cnp.ndarray array_over(void* data, const cpp.TensorInfo& info, cnp.dtype dtype, int flags):
    """An array with this layout; a new one if `data` is NULL."""
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef cnp.npy_intp strides[MAX_DIMS]
    cdef int axis
    for axis in range(info.rank()):
        shape[axis] = (<cpp.Dims&>info.shape)[axis]
        strides[axis] = (<cpp.Dims&>info.strides)[axis] * dtype.itemsize
    cdef cnp.npy_intp* steps = NULL
    if data != NULL:
        steps = strides
    Py_INCREF(dtype)
    return PyArray_NewFromDescr(
        cnp.ndarray, dtype, info.rank(), shape, steps, data, flags, NULL
    )


cdef cnp.ndarray export(const cpp.TensorView& view, base, bint writable):
    cdef cnp.ndarray array = array_over(
        <char*>view.address.memory + view.address.offset,
        view.info,
        numpy_dtype(view.info.dtype),
        cnp.NPY_ARRAY_WRITEABLE if writable else 0,
    )
    cnp.set_array_base(array, base)
    return array


cdef Memory memory_of(cpp.UniqueTensor& tensor):
    cdef Memory memory = Memory.__new__(Memory)
    memory.buffer = tensor.share().buffer
    return memory


cdef cnp.ndarray new_array(const cpp.TensorInfo& info):
    if info.bytes() < POOLED_BYTES:
        return array_over(NULL, info, numpy_dtype(info.dtype), 0)
    cdef cpp.UniqueTensor tensor = cpp.UniqueTensor(info, host[0])
    return export(tensor.view(), memory_of(tensor), True)
