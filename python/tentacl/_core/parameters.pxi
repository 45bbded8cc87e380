# An operator's keyword parameters, written for the core to parse.

cdef inline int write_text(cpp.AttrWriter& attrs, text) except -1:
    cdef Py_ssize_t size
    cdef const char* data = PyUnicode_AsUTF8AndSize(text, &size)
    attrs.text(data, size)
    return 0


cdef int write_value(cpp.AttrWriter& attrs, value, str name, key, int depth) except -1:
    if isinstance(value, int):
        try:
            attrs.integer(value)
        except OverflowError:
            raise ValueError(f"{name}: {key} is {value}, which is too large") from None
    elif isinstance(value, str):
        write_text(attrs, value)
    elif isinstance(value, float):
        attrs.real(value)
    elif isinstance(value, (tuple, list)) and depth < 3:
        attrs.list(len(value))
        for item in value:
            write_value(attrs, item, name, key, depth + 1)
    elif isinstance(value, (cnp.generic, cnp.ndarray)) and depth < 3:
        write_value(attrs, value.tolist(), name, key, depth + (value.ndim == 0))
    else:
        raise TypeError(f"{name}: {key} cannot be {value!r}")
    return 0


cdef int write_parameters(cpp.AttrWriter& attrs, dict parameters, str name) except -1:
    """None stands for a parameter's default, except that an axis of None may mean all axes."""
    cdef Py_ssize_t position = 0
    cdef PyObject* key
    cdef PyObject* value
    while PyDict_Next(parameters, &position, &key, &value):
        if <object>value is None:
            if <str>key == "axis":
                write_text(attrs, "axis=None")
                attrs.integer(1)
            continue
        write_text(attrs, <object>key)
        if <str>key == "dtype":
            attrs.dtype(<cpp.DType>dtype_code(as_dtype(<object>value), name))
        else:
            write_value(attrs, <object>value, name, <object>key, 0)
    return 0
