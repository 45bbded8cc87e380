# The C++ core, as the bindings see it.

from libc.stdint cimport int64_t, uint8_t
from libcpp.memory cimport shared_ptr
from libcpp.string cimport string
from libcpp.string_view cimport string_view
from libcpp.vector cimport vector


cdef extern from "core/error.h":
    """
    static PyObject* error_types;  // One per ErrorKind.

    static void raise_current() {
      try {
        throw;
      } catch (const tentacl::Error& error) {
        PyErr_Format(PyTuple_GET_ITEM(error_types, int(error.kind)), "%s", error.what());
      } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
      } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
      }
    }
    static void set_error_types(PyObject* types) { error_types = Py_NewRef(types); }
    """
    void raise_current()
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

    cdef cppclass Plan:
        const vector[TensorInfo]& sources()
        const vector[Operand]& results()
        bint is_brief()
        void run(const TensorPack&) except +raise_current

    cdef cppclass Operator:
        @staticmethod
        vector[TensorInfo] validate(string, vector[TensorInfo], AttrWriter&) except +raise_current
        Operator(string, vector[TensorInfo], AttrWriter&, Device*) except +raise_current
        vector[TensorInfo] results()
        vector[TensorInfo] workspace()
        void prepare(const TensorPack&) except +raise_current
        void run(const TensorPack&) except +raise_current


cdef extern from "runtime/call.h" namespace "tentacl" nogil:
    cdef cppclass Call:
        AttrWriter attrs
        TensorPack pack
        bint find(string_view, Device*, Device*) except +raise_current
        void build() except +raise_current
        void remember() except +raise_current

        @staticmethod
        void forget_all()
        const Plan& plan()
        void hold(Buffer) except +raise_current
        void* scalar_slot(size_t) except +raise_current


cdef extern from "runtime/devices.h" namespace "tentacl" nogil:
    vector[Device*] all_devices() except +raise_current
    Device* find_device(string) except +raise_current
    Device* device_for_tensor(TensorInfo)


cdef extern from "core/thread_pool.h" namespace "tentacl" nogil:
    int thread_count() except +raise_current
    void set_thread_count(int) except +raise_current


cdef extern from "core/cpu_count.h" namespace "tentacl" nogil:
    int default_thread_count(string) except +raise_current


cdef extern from "ops/variants.h" namespace "tentacl" nogil:
    bint recording_launches
    void force_variants(vector[string]) except +raise_current
    vector[string] take_launches()


cdef extern from "cpu/backend.h" namespace "tentacl::cpu" nogil:
    vector[string] supported_isas() except +raise_current
    string isa() except +raise_current
    void set_isa(string) except +raise_current


cdef extern from "opencl/backend.h" namespace "tentacl::opencl" nogil:
    void start(vector[string], string) except +raise_current
    bint is_started()
    bint is_running(Backend&)
    void shut_down()
