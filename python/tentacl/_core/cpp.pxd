# The C++ core, as the bindings see it.

from libc.stdint cimport int64_t, uint8_t, uint64_t, uintptr_t
from libcpp.map cimport map
from libcpp.memory cimport shared_ptr
from libcpp.string cimport string
from libcpp.string_view cimport string_view
from libcpp.vector cimport vector


cdef extern from "core/error.h":
    """
    static PyObject* error_types;  // One per ErrorKind.

    static void raise_current() {
      if (PyErr_Occurred()) return;  // From Python code that the core has called.
      try {
        throw;
      } catch (const tentacl::Error& error) {
        PyErr_Format(PyTuple_GET_ITEM(error_types, int(error.kind)), "%s", error.what());
      } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
      } catch (const std::length_error&) {
        PyErr_NoMemory();
      } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
      }
    }
    static void check_signals() {
      const PyGILState_STATE state = PyGILState_Ensure();
      const bool has_raised = PyErr_CheckSignals() < 0;
      PyGILState_Release(state);
      if (has_raised) throw std::runtime_error("a signal's handler has raised");
    }
    static void set_error_types(PyObject* types) { error_types = Py_NewRef(types); }
    """
    void raise_current()
    void check_signals() nogil
    void set_error_types(tuple types)


cdef extern from "runtime/operator.h" namespace "tentacl" nogil:
    cdef enum class DType(uint8_t):
        Bool
        Int64
        UInt64
        Float64
        BFloat16
        Complex64
    const int kDTypeCount
    const int kMaxRank
    const char* name_of(DType)
    int size_of(DType)

    cdef cppclass Dims:
        int size()
        int64_t* begin()
        int64_t& operator[](int)
        void push_back(int64_t) except +raise_current
        void resize(int)

    cdef cppclass OptionalInfo "std::optional<tentacl::TensorInfo>":
        bint has_value()
        TensorInfo& value()
        OptionalInfo& operator=(TensorInfo)

    cdef struct Extent:
        int64_t begin
        int64_t end

    cdef cppclass TensorInfo:
        Dims shape
        Dims strides
        DType dtype
        bint weak
        TensorInfo()
        TensorInfo(Dims, DType) except +raise_current
        int rank()
        int64_t size()
        int64_t bytes()
        Extent extent() except +raise_current
        bint is_unit(int)
        TensorInfo packed_as(DType) except +raise_current
        OptionalInfo reshaped(Dims) except +raise_current

    cdef cppclass Address:
        void* memory
        int64_t offset

    ctypedef shared_ptr[void] Buffer

    cdef struct MemoryStats:
        int64_t live_bytes
        int64_t pooled_bytes

    cdef cppclass Device:
        const string id
        const string name
        const string kind
        const bint is_host
        MemoryStats memory_stats() except +raise_current
        void empty_cache() except +raise_current
        void flush() except +raise_current
        void sync() except +raise_current

    cdef cppclass Backend(Device):
        vector[string_view] variants()
        bint can_hold(TensorInfo)
    Backend& backend_of(Device*)

    cdef cppclass TensorView:
        Device* device
        Address address
        TensorInfo info
        TensorView sub(int64_t, TensorInfo)

    cdef cppclass TensorHandle:
        Buffer buffer

    cdef cppclass UniqueTensor:
        UniqueTensor()
        UniqueTensor(TensorInfo, Device&) except +raise_current
        void close()
        bint closed()
        TensorView view()
        TensorHandle share()

    # Stands for the lists of read-only and of writable views alike.
    cdef cppclass Views "tentacl::InlineVector<tentacl::TensorView, 2>":
        void push_back(TensorView) except +raise_current
        TensorView& operator[](size_t)

    cdef cppclass TensorPack:
        Views src
        Views dst
        Views workspace

    cdef cppclass AttrWriter:
        void integer(int64_t) except +raise_current
        void real(double) except +raise_current
        void text(const char*, size_t) except +raise_current
        void dtype(DType) except +raise_current
        void list(size_t) except +raise_current

    cdef cppclass Operand:
        Device* device
        TensorInfo info
        bint coincides(Operand)
        Operand view(TensorInfo)
        Operand permuted(Dims)
        Operand slice(int, int64_t, int64_t, int64_t)
        Operand broadcast_to(Dims) except +raise_current

    cdef cppclass OptionalProgram "std::optional<tentacl::Program>":
        bint has_value()

    cdef cppclass Definition:
        vector[TensorInfo] src
        vector[TensorInfo] dst
        OptionalProgram program
        double flops
        double host_speedup
        int64_t sequential_steps
    Definition define(string, vector[TensorInfo], AttrWriter&) except +raise_current

    cdef cppclass KeyWords:
        void push_back(uint64_t) except +raise_current
        uint64_t* data()
        size_t size()
    void append_signature(const TensorPack&, KeyWords&) except +raise_current

    cdef cppclass Arena:
        pass

    cdef cppclass ConstantStore:
        pass

    void abandon[T](T&)

    cdef cppclass Launch "tentacl::Plan::Launch":
        int part
        string variants
        int64_t bytes

    cdef cppclass Choice "tentacl::Kernel::Choice":
        string key, name
        vector[string] candidates

    cdef cppclass Plan:
        const vector[TensorInfo]& sources()
        const vector[Operand]& results()
        bint is_brief()
        int64_t footprint()
        int64_t arena_bytes()
        int64_t live_bytes()
        vector[Launch] launches() except +raise_current
        vector[vector[Choice]] choices() except +raise_current
        vector[double] profile(const TensorPack&, Arena&) except +raise_current
        bint is_long()
        void run(const TensorPack&, Arena&) except +raise_current
        void run_interruptibly(
            const TensorPack&, Arena&, void (*)() noexcept nogil
        ) except +raise_current
        void run(const TensorPack&) except +raise_current

    cdef cppclass Operator:
        @staticmethod
        vector[TensorInfo] validate(string, vector[TensorInfo], AttrWriter&) except +raise_current
        Operator(string, vector[TensorInfo], AttrWriter&, Device*) except +raise_current
        vector[TensorInfo] results()
        vector[TensorInfo] workspace()
        void prepare(const TensorPack&) except +raise_current
        void run(const TensorPack&) except +raise_current


cdef extern from "core/log.h" namespace "tentacl" nogil:
    cdef cppclass LogRecord:
        int level
        string message
    bint logs_kernels
    vector[LogRecord] take_log_records()


cdef extern from "ops/custom.h" namespace "tentacl" nogil:
    cdef cppclass CustomCall:
        string name, parameters, registration
        vector[TensorInfo] src, dst
        bint host_only
    ctypedef int (*DefineHook "decltype(tentacl::CustomHooks::define)")(CustomCall&)
    ctypedef int (*RunHook "decltype(tentacl::CustomHooks::run)")(
        const CustomCall&, const vector[TensorView]&
    )

    cdef struct CustomHooks:
        DefineHook define
        RunHook run
    CustomHooks custom_hooks


cdef extern from "runtime/call.h" namespace "tentacl" nogil:
    cdef cppclass Call:
        AttrWriter attrs
        TensorPack pack
        bint find(string_view, Device*, Device*) except +raise_current
        void build() except +raise_current
        void remember() except +raise_current

        @staticmethod
        void forget_all()

        @staticmethod
        uint64_t generation()
        const Plan& plan()
        void hold(Buffer) except +raise_current
        void* scalar_slot(size_t) except +raise_current


cdef extern from "ops/fusion.h" namespace "tentacl" nogil:
    cdef cppclass Chain:
        int input(DType) except +raise_current
        int constant(DType, uint64_t) except +raise_current
        int add(const Definition&, vector[int]) except +raise_current
        bint is_epilogue() except +raise_current
        Definition define(vector[TensorInfo]) except +raise_current
        Definition after(Definition, OptionalInfo) except +raise_current

    Definition compose(Definition, Definition, Dims) except +raise_current


cdef extern from "runtime/plan_builder.h" namespace "tentacl" nogil:
    ctypedef int (*Observer "tentacl::PlanBuilder::Observer")(void*, const vector[TensorView]&)

    cdef cppclass PlanBuilder:
        PlanBuilder(const TensorPack&, size_t, ConstantStore&) except +raise_current
        Operand source(size_t)
        Operand result(TensorInfo, Device*) except +raise_current
        Operand temporary(TensorInfo, Dims, Device*) except +raise_current
        Operand constant(TensorView) except +raise_current
        Operand scalar(DType, uint64_t) except +raise_current
        void begin(string, Device*) except +raise_current
        void add(const Definition&, vector[Operand], vector[Operand]) except +raise_current
        void copy(Operand, Operand) except +raise_current
        void observe(vector[Operand], Observer, void*) except +raise_current
        shared_ptr[Plan] finish() except +raise_current


cdef extern from "runtime/devices.h" namespace "tentacl" nogil:
    cdef struct Workload:
        double flops
        double host_flops
        double bytes
        double crossing_bytes
        double sequential_steps
    bint is_faster_on(Device*, Workload) except +raise_current
    vector[Device*] all_devices() except +raise_current
    Device* find_device(string) except +raise_current
    Device* device_for_tensor(TensorInfo)


cdef extern from "core/thread_pool.h" namespace "tentacl" nogil:
    """
    // threadpoolctl tells this library from others of its name by this symbol.
    extern "C" [[gnu::visibility("default")]] void tentacl_thread_pool() {}
    """
    int thread_count() except +raise_current
    void set_thread_count(int) except +raise_current


cdef extern from "core/cpu_count.h" namespace "tentacl" nogil:
    int default_thread_count(string) except +raise_current


cdef extern from "ops/variants.h" namespace "tentacl" nogil:
    bint recording_launches
    void force_variants(vector[string]) except +raise_current
    void plant_fault(string, string) except +raise_current
    vector[string] take_launches()


cdef extern from "cpu/backend.h" namespace "tentacl::cpu" nogil:
    vector[string] supported_isas() except +raise_current
    string isa() except +raise_current
    void set_isa(string) except +raise_current


cdef extern from "opencl/tuning.h" namespace "tentacl::opencl" nogil:
    ctypedef map[string, string] Picks
    void begin_trial(Picks) except +raise_current
    void end_trial()

    cdef cppclass Tuning:
        Picks winners() except +raise_current
        void keep(Picks) except +raise_current


cdef extern from "opencl/backend.h" namespace "tentacl::opencl" nogil:
    void start(vector[string], string) except +raise_current
    bint is_started()
    bint is_running(Backend&)
    Tuning* tuning_of(Backend&) except +raise_current
    Backend* adopt(uintptr_t, uintptr_t, uintptr_t) except +raise_current
    uintptr_t device_handle(Backend&)
    uintptr_t queue_handle(Backend&) except +raise_current
    void never_reuse(Backend&, void*) except +raise_current
    void shut_down()
