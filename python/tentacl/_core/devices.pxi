@cython.final
cdef class Device:
    """A place where tensors live and operators run. It equals its id.

    >>> tc.zeros(1, device="cpu").device == "cpu"
    True
    """

    cdef cpp.Device* native
    cdef readonly str id
    cdef readonly str kind

    def __cinit__(self):
        self.native, self.id, self.kind = host, "cpu", "cpu"

    def __init__(self, *args, **kwargs):
        raise TypeError("devices come from tentacl.devices()")

    @property
    def name(self):
        if self.native.is_host:
            return f"{system.cpu_name()} ({cpp.isa()})"
        return (<bytes>self.native.name).decode(errors="replace")

    def __eq__(self, other):
        return self is other or (isinstance(other, str) and self.id == other)

    def __hash__(self):
        return hash(self.id)

    def __reduce__(self):
        return get_device, (self.id,)

    def __str__(self):
        return self.id

    def __repr__(self):
        return f"Device(id={self.id!r}, name={self.name!r}, kind={self.kind!r})"


cdef cpp.Device* host = cpp.find_device(b"cpu")
cdef dict devices_by_name = {}


cdef Device wrap_device(cpp.Device* native):
    cdef Device device = devices_by_name.get(native.id)
    if device is None:
        device = Device.__new__(Device)
        device.native, device.id, device.kind = native, native.id, native.kind
        device = devices_by_name.setdefault(device.id, device)
    return device


cdef int start_opencl() except -1:
    if cpp.is_started():
        return 0
    cdef vector[string] libraries = system.opencl_libraries()
    cdef string folder = system.program_cache_folder()
    with nogil:
        cpp.start(libraries, folder)
    system.restore_driver_list()
    logs.logger.info("started OpenCL, with the devices %s", devices()[1:])
    return 0


atexit.register(lambda: cpp.shut_down())


cdef cpp.Device* named_device(device) except? NULL:
    """The device that a `device=` argument names; NULL for "auto"."""
    if isinstance(device, Device):
        return (<Device>device).native
    if not isinstance(device, str):
        raise TypeError(f"device is {device!r}, but must be a name or one of tentacl.devices()")
    found = devices_by_name.get(device)
    if found is None:
        if device == "auto":
            return NULL
        if not re.fullmatch(r"cpu|gpu|opencl(:[0-9]+)?", device):
            raise ValueError(
                f'device is {device!r}, but must be "cpu", "opencl", "opencl:N", "gpu" or "auto"'
            )
        if device != "cpu":
            start_opencl()
        found = devices_by_name[device] = wrap_device(cpp.find_device(device))
    return (<Device>found).native


cdef cpp.Device* default_device() except? NULL:
    cdef const char* name = getenv("TENTACL_DEVICE")
    if name == NULL or name[0] == 0:
        return NULL
    return named_device(name)


cdef cpp.Device* device_to_hold(device, const cpp.TensorInfo& info) except NULL:
    cdef cpp.Device* native = default_device() if device is None else named_device(device)
    if native != NULL:
        return native
    start_opencl()
    return cpp.device_for_tensor(info)


def get_device(device=None):
    """Return the device that a name stands for; "auto" is where a new tensor would go."""
    cdef cpp.TensorInfo scalar
    return wrap_device(device_to_hold(device, scalar))


def is_automatic(device):
    """Whether a `device=` argument leaves the choice to tentacl."""
    return (default_device() if device is None else named_device(device)) == NULL


def devices():
    """Return the CPU, then the OpenCL devices from the best down. This starts OpenCL.

    >>> tc.devices()[0].id
    'cpu'
    """
    start_opencl()
    return [wrap_device(native) for native in cpp.all_devices()]


def devices_in_use():
    """Return the devices that this process has used, starting nothing."""
    return [
        wrap_device(native)
        for native in cpp.all_devices()
        if native.is_host or cpp.is_running(cpp.backend_of(native))
    ]


def get_num_threads():
    """Return how many threads the CPU back end may use.

    >>> tc.get_num_threads() >= 1
    True
    """
    return cpp.thread_count()


def set_num_threads(count):
    """Set how many threads the CPU back end may use, the calling one included.

    >>> before = tc.get_num_threads()
    >>> tc.set_num_threads(1)
    >>> tc.get_num_threads()
    1
    >>> tc.set_num_threads(before)
    """
    before = cpp.thread_count()
    cpp.set_thread_count(operator.index(count))
    if cpp.thread_count() != before:
        cpp.Call.forget_all()


@cython.final
cdef class Scheduler:
    """The queue and the memory pool of one device. Work on it runs in the order it was given.

    >>> tc.Scheduler.get("cpu").sync()
    """

    cdef readonly Device device

    def __cinit__(self):
        self.device = wrap_device(host)

    def __init__(self, *args, **kwargs):
        raise TypeError("schedulers come from Scheduler.get(device)")

    @staticmethod
    def get(device=None):
        """Return the one scheduler of a device."""
        cdef Scheduler scheduler = Scheduler.__new__(Scheduler)
        scheduler.device = get_device(device)
        return schedulers.setdefault(scheduler.device, scheduler)

    @staticmethod
    def adopt(queue):
        """Return the scheduler that uses an in-order pyopencl queue, and its context.

        Unless the queue is a scheduler's already, it becomes a new device for the rest of the
        process.
        """
        with importing:
            from tentacl._core.opencl_sharing import device_of

        return Scheduler.get(device_of(queue))

    @property
    def queue(self):
        """Its pyopencl queue. Work put there is in order with tentacl's."""
        with importing:
            from tentacl._core.opencl_sharing import queue_of

        return queue_of(self.device)

    def flush(self):
        """Start the queued work, without waiting for it."""
        with nogil:
            self.device.native.flush()

    def sync(self):
        """Wait until the queued work is done."""
        with nogil:
            self.device.native.sync()

    def memory_stats(self):
        """Return the bytes in use, and those kept for reuse."""
        cdef cpp.MemoryStats stats = self.device.native.memory_stats()
        return stats.live_bytes, stats.pooled_bytes

    def empty_cache(self):
        """Give back the memory that is kept for reuse, and forget the plans of earlier calls."""
        cpp.Call.forget_all()
        with nogil:
            self.device.native.empty_cache()

    def __repr__(self):
        return f"Scheduler.get({self.device.id!r})"


cdef dict schedulers = {}
