# One call of an operator function: from Python objects to a pack, and back.

cdef enum Results:
    LIKE_OPERANDS
    ARRAYS
    TENSORS


cdef inline bint describe_scalar(value, cpp.TensorView& view):
    """Python's and NumPy's scalars are weak: the plan says which dtype to pass each in."""
    if isinstance(value, (float, cnp.floating)):
        view.info.dtype = cpp.DType.Float64
    elif isinstance(value, (bool, np.bool_)):
        view.info.dtype = cpp.DType.Bool
    elif isinstance(value, (int, cnp.integer)) and not isinstance(value, np.timedelta64):
        view.info.dtype = cpp.DType.UInt64 if value > INT64_MAX else cpp.DType.Int64
    elif isinstance(value, (complex, cnp.complexfloating)):
        view.info.dtype = cpp.DType.Complex64
    else:
        return False
    view.device = host
    view.address.memory = NULL
    view.address.offset = 0
    view.info.weak = True
    view.info.shape.resize(0)
    view.info.strides.resize(0)
    return True


cdef int store_scalar(value, cpp.DType dtype, void* slot, str name) except -1:
    try:
        return PyArray_Pack(
            numpy_dtype(dtype), slot, value.item() if isinstance(value, cnp.generic) else value
        )
    except OverflowError as error:
        raise OverflowError(f"{name}: {error}") from None


cdef int store_scalars(cpp.Call& job, tuple operands, str name) except -1:
    cdef Py_ssize_t i
    for i in range(len(operands)):
        if job.pack.src[i].info.weak:
            job.pack.src[i].address.memory = job.scalar_slot(i)
            store_scalar(operands[i], job.plan().sources()[i].dtype, job.scalar_slot(i), name)
    return 0


cdef inline int add_tensor(cpp.Call& job, Tensor tensor, cpp.Device** seen) except -1:
    """`seen` collects the first two distinct devices."""
    job.hold(tensor.share())
    if seen[0] == NULL:
        seen[0] = tensor.view.device
    elif seen[0] != tensor.view.device:
        seen[1] = tensor.view.device
    return 0


cdef int check_writable(out, str name) except -1:
    if not isinstance(out, (Tensor, cnp.ndarray)):
        raise TypeError(
            f"{name}: out is a {type(out).__name__} of {type(out).__module__}, but must be an "
            "array or a Tensor of tentacl; tentacl.asarray(x, copy=False) shares another's memory"
        )
    if (<Tensor>out).read_only if isinstance(out, Tensor) else not cnp.PyArray_ISWRITEABLE(out):
        raise ValueError(f"{name}: out is read-only")
    return 0


cdef inline new_result(cpp.TensorPack& pack, const cpp.Operand& wanted, Results results):
    cdef cpp.TensorView view
    if results == ARRAYS:
        result = new_array(wanted.info)
        borrow(<cnp.ndarray>result, view, "")
    else:
        result = new_tensor(wanted.info, <cpp.Device*>wanted.device)
        view = (<Tensor>result).view
    pack.dst.push_back(view)
    return result


cdef invoke(str name, tuple operands, dict parameters, out, device, Results results):
    cdef cpp.Call job
    cdef cpp.TensorView view
    cdef cpp.Device* seen[2]
    seen[0] = seen[1] = NULL
    cdef bint has_scalars = False
    cdef list converted = None  # Keeps the arrays that were made here.

    for operand in operands:
        if type(operand) is cnp.ndarray and borrow(<cnp.ndarray>operand, view, name):
            pass
        elif isinstance(operand, Tensor):
            add_tensor(job, operand, seen)
            view = (<Tensor>operand).view
        elif describe_scalar(operand, view):
            has_scalars = True
        elif hasattr(operand, "__tentacl_call__"):
            return operand.__tentacl_call__(name, operands, out, device, parameters or {})
        else:
            operand = as_array(operand, name)
            if not borrow(operand, view, name):
                operand = well_stored(operand)
                borrow(operand, view, name)
            converted = converted or []
            converted.append(operand)
        job.pack.src.push_back(view)

    if out is not None:
        check_writable(out, name)
        if isinstance(out, Tensor):
            add_tensor(job, out, seen)
            view = (<Tensor>out).view
        elif not borrow(as_array(out, name), view, name):
            out[...] = invoke(name, operands, parameters, well_stored(out), device, results)
            return out
        job.pack.dst.push_back(view)

    cdef cpp.Device* target = NULL
    if device is not None:
        target = named_device(device)
    if target == NULL and seen[1] != NULL:
        raise ValueError(
            f"{name}: the tensors are on {seen[0].id} and {seen[1].id}; "
            "move one with .to(), or pass device="
        )
    if target == NULL:
        target = default_device() if seen[0] == NULL and device is None else seen[0]
    if results == LIKE_OPERANDS:
        results = ARRAYS if seen[0] == NULL else TENSORS

    if parameters is not None:
        write_parameters(job.attrs, parameters, name)
    cdef Py_ssize_t size
    cdef const char* text = PyUnicode_AsUTF8AndSize(name, &size)
    if not job.find(string_view(text, size), target, host if results == ARRAYS else target):
        with nogil:
            job.build()
        job.remember()
        emit_logs()
    if has_scalars:
        store_scalars(job, operands, name)

    if out is None:
        out = new_result(job.pack, job.plan().results()[0], results)
    if job.plan().results().size() > 1:
        out = (out, *[
            new_result(job.pack, job.plan().results()[i], results)
            for i in range(1, job.plan().results().size())
        ])

    try:
        if job.plan().is_brief():
            job.plan().run(job.pack)
        else:
            with nogil:
                job.plan().run(job.pack)
    finally:
        if cpp.logs_kernels:
            emit_logs()
    return out


cpdef call(str name, tuple operands, out, device, dict parameters=None):
    """Run an operator. The results are Tensors if any operand is one, else arrays.

    An operand with a `__tentacl_call__` method, such as a QTensor, is handed the whole call.
    """
    return invoke(name, operands, parameters, out, device, LIKE_OPERANDS)
