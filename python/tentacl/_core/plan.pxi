# Building and running the plans of networks.

cdef cpp.Dims dims_of(values) except *:
    cdef cpp.Dims dims
    for value in values:
        dims.push_back(value)
    return dims


@cython.final
cdef class Place:
    """Where a value lives during a run: a view of an input, an output, a constant or the arena."""

    cdef cpp.Operand native

    @property
    def shape(self):
        return tuple_of(self.native.info.shape)

    @property
    def dtype(self):
        return numpy_dtype(self.native.info.dtype)

    @property
    def device(self):
        return wrap_device(self.native.device)

    def lies_along(self, int axis):
        """Whether neighbours along an axis are next to each other in memory."""
        return self.native.info.is_unit(axis)

    def coincides(self, Place other not None):
        return self.native.coincides(other.native)

    def permuted(self, order):
        return place_of(self.native.permuted(dims_of(order)))

    def sliced(self, int axis, int64_t first, int64_t count, int64_t step=1):
        return place_of(self.native.slice(axis, first if count else 0, count, step))

    def broadcast_to(self, shape):
        return place_of(self.native.broadcast_to(dims_of(shape)))

    def reshaped(self, shape):
        """Return a view with as many elements, or None if the strides allow none."""
        cdef cpp.OptionalInfo layout = self.native.info.reshaped(dims_of(shape))
        return place_of(self.native.view(layout.value())) if layout.has_value() else None


cdef Place place_of(const cpp.Operand& operand):
    cdef Place place = Place.__new__(Place)
    place.native = operand
    return place


cdef vector[cpp.Operand] operands_of(places) except *:
    cdef vector[cpp.Operand] operands
    cdef Place place
    for place in places:
        operands.push_back(place.native)
    return operands


cdef inline bint lend_inputs(tuple inputs, cpp.TensorPack& pack) except -1:
    """False unless each is a Tensor, or an array that kernels can read as it is stored."""
    cdef cpp.TensorView view
    for value in inputs:
        if type(value) is cnp.ndarray:
            if not borrow(<cnp.ndarray>value, view, "model"):
                return False
        elif isinstance(value, Tensor):
            view = (<Tensor>value).view
        else:
            return False
        pack.src.push_back(view)
    return True


cdef inline bint describe_inputs(tuple inputs, cpp.TensorPack& pack, cpp.KeyWords& words) except -1:
    """Lend them, and write down all that a plan depends on in them."""
    if not lend_inputs(inputs, pack):
        return False
    cpp.append_signature(pack, words)
    words.push_back(cpp.Call.generation())
    for value in inputs:
        words.push_back(type(value) is not cnp.ndarray)
    return True


cdef inline bytes bytes_of(cpp.KeyWords& words):
    return PyBytes_FromStringAndSize(<char*>words.data(), 8 * words.size())


def signature(tuple inputs):
    """Return all that a plan depends on in its inputs, or None if one has to be converted."""
    cdef cpp.TensorPack pack
    cdef cpp.KeyWords words
    return bytes_of(words) if describe_inputs(inputs, pack, words) else None


@cython.final
cdef class Resources:
    """What the plans of one model share: the constants that they make, and idle arenas."""

    cdef cpp.ConstantStore store
    cdef vector[cpp.Arena] arenas  # Guarded by the GIL.

    def free_arenas(self):
        self.arenas.clear()

    def abandon_constants(self):
        """Start afresh without touching what another thread has left half changed."""
        cpp.abandon(self.store)


cdef int call_observer(void* function, const vector[cpp.TensorView]& views) except -1 with gil:
    (<object>function)([export(views[i], None, False).copy() for i in range(views.size())])
    return 0


@cython.final
cdef class PlanBuilder:
    """Puts operators in one plan, for inputs that are laid out like these."""

    cdef unique_ptr[cpp.PlanBuilder] native
    cdef Plan plan

    def __cinit__(self, tuple inputs, size_t result_count, Resources resources not None):
        cdef cpp.TensorPack like
        if not lend_inputs(inputs, like):
            raise TypeError("a plan's inputs are Tensors and well-stored arrays")
        self.native.reset(new cpp.PlanBuilder(like, result_count, resources.store))
        self.plan = Plan.__new__(Plan)
        self.plan.resources, self.plan.kept = resources, []

    def source(self, size_t index):
        return place_of(self.native.get().source(index))

    def result(self, shape, dtype, Device device):
        """Return the place of the next result: an array if there is no device, else a Tensor."""
        self.plan.kinds.push_back(ARRAYS if device is None else TENSORS)
        cdef cpp.Device* target = host if device is None else device.native
        return place_of(self.native.get().result(make_info(shape, dtype, "model"), target))

    def temporary(self, shape, dtype, order, Device device not None):
        """Return a place in the arena, with the axes in this order in memory; None is C order."""
        cdef cpp.TensorInfo info = make_info(shape, dtype, "model")
        return place_of(self.native.get().temporary(info, dims_of(order or ()), device.native))

    def temporary_like(self, Place place not None, Device device not None):
        """Return a place in the arena for a copy: dense, in the same order, and as broadcast."""
        cdef cpp.TensorInfo info = place.native.info.packed_as(place.native.info.dtype)
        return place_of(self.native.get().temporary(info, dims_of(()), device.native))

    def constant(self, cnp.ndarray array not None):
        cdef cpp.TensorView view
        borrow(array, view, "constant")
        self.plan.kept.append(array)
        return place_of(self.native.get().constant(view))

    def begin(self, str name, Device device not None):
        """Start the next part of the plan. Parts are numbered from 1."""
        self.native.get().begin(name, device.native)

    def add(self, Definition definition not None, sources, results):
        """Add an operator. For its scalar operands, `sources` is not read."""
        cdef vector[cpp.Operand] src, dst = operands_of(results)
        cdef size_t i
        for i in range(definition.native.src.size()):
            if definition.native.src[i].weak:
                src.push_back(
                    self.native.get().scalar(definition.native.src[i].dtype, definition.scalars[i])
                )
            else:
                src.push_back((<Place?>sources[i]).native)
        with nogil:
            self.native.get().add(definition.native, src, dst)

    def copy(self, Place source not None, Place target not None):
        with nogil:
            self.native.get().copy(source.native, target.native)

    def observe(self, places, function):
        """At this point of each run, call a function with a list of the places' values."""
        self.plan.kept.append(function)
        self.native.get().observe(operands_of(places), <cpp.Observer>call_observer, <void*>function)

    def finish(self):
        with nogil:
            self.plan.native = self.native.get().finish()
        emit_logs()
        return self.plan


@cython.final
cdef class Plan:
    """A network's kernels. Inputs must have the signature of those that it was built for."""

    cdef shared_ptr[cpp.Plan] native
    cdef vector[Results] kinds
    cdef Resources resources
    cdef list kept
    cdef object __weakref__

    @property
    def footprint(self):
        return self.native.get().footprint()

    @property
    def arena_bytes(self):
        return self.native.get().arena_bytes()

    @property
    def live_bytes(self):
        return self.native.get().live_bytes()

    def launches(self):
        """Return the part, kernel variants and bytes moved of each kernel."""
        cdef vector[cpp.Launch] launches = self.native.get().launches()
        return [(each.part, each.variants, each.bytes) for each in launches]

    def choices(self):
        """Return each kernel's tunable choices: key, name, and in a trial all the candidates."""
        cdef vector[vector[cpp.Choice]] choices = self.native.get().choices()
        return [[(c.key, c.name, c.candidates) for c in each] for each in choices]

    cdef tuple execute(self, tuple inputs, vector[double]* seconds):
        cdef cpp.Call job
        lend_inputs(inputs, job.pack)
        return self.execute_lent(job, inputs, seconds)

    cdef tuple execute_lent(self, cpp.Call& job, tuple inputs, vector[double]* seconds):
        cdef cpp.Plan* plan = self.native.get()
        for value in inputs:
            if type(value) is not cnp.ndarray:
                job.hold((<Tensor>value).share())
        cdef size_t i
        cdef tuple results = PyTuple_New(self.kinds.size())
        for i in range(self.kinds.size()):
            result = new_result(job.pack, plan.results()[i], self.kinds[i])
            Py_INCREF(result)
            PyTuple_SET_ITEM(results, i, result)
        cdef cpp.Arena arena
        if not self.resources.arenas.empty():
            arena = move(self.resources.arenas.back())
            self.resources.arenas.pop_back()
        try:
            if seconds != NULL:
                with nogil:
                    seconds[0] = plan.profile(job.pack, arena)
            elif plan.is_brief():
                plan.run(job.pack, arena)
            elif plan.is_long() and threading.current_thread() is threading.main_thread():
                with nogil:
                    plan.run_interruptibly(job.pack, arena, cpp.check_signals)
            else:
                with nogil:
                    plan.run(job.pack, arena)
        finally:
            if cpp.logs_kernels:
                emit_logs()
        self.resources.arenas.push_back(move(arena))
        return results

    def run(self, tuple inputs not None):
        return self.execute(inputs, NULL)

    def profile(self, tuple inputs not None):
        """Run one kernel at a time, and return the seconds that each took on its device."""
        cdef vector[double] seconds
        self.execute(inputs, &seconds)
        return seconds


@cython.final
cdef class Shortcut:
    """Runs the calls that one of `plans` is bound for already, with no Python in between."""

    cdef dict plans
    cdef tuple input_names, output_names
    cdef bytes last_signature
    cdef object last_plan  # A weak reference, so that a plan that is dropped goes at once.

    def __cinit__(self, dict plans not None, input_names, output_names):
        self.plans, self.last_signature = plans, b""
        self.input_names, self.output_names = tuple(input_names), tuple(output_names)

    cpdef tuple by_position(self, tuple inputs):
        """Return the plan's results, or None if there is no plan."""
        cdef cpp.Call job
        cdef cpp.KeyWords words
        if not self.plans or not describe_inputs(inputs, job.pack, words):
            return None
        cdef Plan plan = None if self.last_plan is None else self.last_plan()
        cdef Py_ssize_t size = 8 * words.size()
        if plan is None or len(self.last_signature) != size or memcmp(
            <char*>self.last_signature, words.data(), size
        ):
            key = bytes_of(words)
            plan = self.plans.get(key)
            if plan is None:
                return None
            self.last_signature, self.last_plan = key, weakref.ref(plan)
        return plan.execute_lent(job, inputs, NULL)

    def by_name(self, named, tuple states not None):
        """Return the outputs by name, or None if there is no plan; and the next states."""
        cdef Py_ssize_t i, count = len(self.input_names)
        if type(named) is not dict or len(<dict>named) != count:
            return None, states
        cdef tuple inputs = PyTuple_New(count + len(states))
        for i in range(len(inputs)):
            value = (<dict>named).get(self.input_names[i]) if i < count else states[i - count]
            Py_INCREF(value)
            PyTuple_SET_ITEM(inputs, i, value)
        cdef tuple results = self.by_position(inputs)
        if results is None:
            return None, states
        count = len(self.output_names)
        return {self.output_names[i]: results[i] for i in range(count)}, results[count:]


def can_hold(Device device not None, shape, dtype):
    return cpp.backend_of(device.native).can_hold(make_info(shape, dtype, "model"))


def is_faster_on(
    Device gpu not None, flops, host_flops, moved_bytes, crossing_bytes, sequential_steps
):
    """Whether a GPU should beat the CPU at some work, with the bytes that cross to and from it."""
    return cpp.is_faster_on(
        gpu.native, cpp.Workload(flops, host_flops, moved_bytes, crossing_bytes, sequential_steps)
    )
