# Users' operators, as the core calls them.

cdef dict custom_operators = {}


def register_custom(str name not None, implementation):
    """Make "custom:<name>" an operator; ops/custom.py has the class of `implementation`."""
    if custom_operators.setdefault(name, implementation) is not implementation:
        custom_operators[name] = implementation
        cpp.Call.forget_all()


def find_custom(str name not None):
    return custom_operators.get(name)


cdef int define_custom(cpp.CustomCall& job) except -1 with gil:
    name = job.name
    implementation = custom_operators.get(name)
    if implementation is None:
        raise UnsupportedError(f"no operator {name!r} has been registered in this process")
    job.dst = unwrap_infos(implementation.define(wrap_infos(job.src), job.parameters), name)
    job.registration, job.host_only = implementation.registration, implementation.host_only
    return 0


cdef int run_custom(
    const cpp.CustomCall& job, const vector[cpp.TensorView]& views
) except -1 with gil:
    implementation = custom_operators[job.name]
    implementation.expect(job.registration)
    cdef list tensors = []
    cdef Tensor tensor
    for i in range(views.size()):
        tensor = Tensor.__new__(Tensor)
        tensor.view, tensor.base = views[i], LENT
        tensors.append(tensor)
    count = job.src.size()
    try:
        implementation.run(tensors[:count], tensors[count:], job.parameters)
    finally:
        for tensor in tensors:  # This closes them, as a traceback may outlive their memory.
            tensor.base = None
    return 0


cdef object LENT = object()
cpp.custom_hooks.define = <cpp.DefineHook>define_custom
cpp.custom_hooks.run = <cpp.RunHook>run_custom
