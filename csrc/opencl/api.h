// The part of OpenCL 1.2 that is in use, found in the system's loader at run time, so that building
// needs no headers and importing needs no driver. tests/native/check_opencl_api.cpp compares these
// tables with the Khronos headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_mem;
struct _cl_program;
struct _cl_kernel;
struct _cl_event;

#define TENTACL_CL_CONSTANTS(X)                 \
  X(SUCCESS, 0)                                 \
  X(MEM_OBJECT_ALLOCATION_FAILURE, -4)          \
  X(OUT_OF_RESOURCES, -5)                       \
  X(OUT_OF_HOST_MEMORY, -6)                     \
  X(BUILD_PROGRAM_FAILURE, -11)                 \
  X(PLATFORM_VERSION, 0x0901)                   \
  X(PLATFORM_NAME, 0x0902)                      \
  X(DEVICE_TYPE_CPU, 2)                         \
  X(DEVICE_TYPE_GPU, 4)                         \
  X(DEVICE_TYPE_ALL, 0xFFFFFFFF)                \
  X(DEVICE_TYPE, 0x1000)                        \
  X(DEVICE_VENDOR_ID, 0x1001)                   \
  X(DEVICE_MAX_COMPUTE_UNITS, 0x1002)           \
  X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)         \
  X(DEVICE_MAX_WORK_ITEM_SIZES, 0x1005)         \
  X(DEVICE_MAX_CLOCK_FREQUENCY, 0x100C)         \
  X(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)          \
  X(DEVICE_MAX_PARAMETER_SIZE, 0x1017)          \
  X(DEVICE_GLOBAL_MEM_SIZE, 0x101F)             \
  X(DEVICE_LOCAL_MEM_TYPE, 0x1022)              \
  X(DEVICE_LOCAL_MEM_SIZE, 0x1023)              \
  X(DEVICE_AVAILABLE, 0x1027)                   \
  X(DEVICE_COMPILER_AVAILABLE, 0x1028)          \
  X(DEVICE_NAME, 0x102B)                        \
  X(DRIVER_VERSION, 0x102D)                     \
  X(DEVICE_PROFILE, 0x102E)                     \
  X(DEVICE_VERSION, 0x102F)                     \
  X(DEVICE_EXTENSIONS, 0x1030)                  \
  X(DEVICE_HOST_UNIFIED_MEMORY, 0x1035)         \
  X(DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000) \
  X(DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 0x4001) \
  X(LOCAL, 1)                                   \
  X(CONTEXT_PLATFORM, 0x1084)                   \
  X(MEM_READ_WRITE, 1)                          \
  X(MEM_ALLOC_HOST_PTR, 16)                     \
  X(MAP_READ, 1)                                \
  X(MAP_WRITE, 2)                               \
  X(MAP_WRITE_INVALIDATE_REGION, 4)             \
  X(PROGRAM_BINARY_SIZES, 0x1165)               \
  X(PROGRAM_BINARIES, 0x1166)                   \
  X(PROGRAM_BUILD_LOG, 0x1183)                  \
  X(KERNEL_WORK_GROUP_SIZE, 0x11B0)             \
  X(QUEUE_PROFILING_ENABLE, 2)                  \
  X(PROFILING_COMMAND_START, 0x1282)            \
  X(PROFILING_COMMAND_END, 0x1283)

// The parameters that end every query, and every command.
#define TENTACL_CL_QUERY uint32_t, size_t, void*, size_t*
#define TENTACL_CL_EVENTS uint32_t, _cl_event* const*, _cl_event**

// clang-format off
#define TENTACL_CL_FUNCTIONS(X)                                                                    \
  X(GetPlatformIDs, int32_t, uint32_t, _cl_platform_id**, uint32_t*)                               \
  X(GetPlatformInfo, int32_t, _cl_platform_id*, TENTACL_CL_QUERY)                                  \
  X(GetDeviceIDs, int32_t, _cl_platform_id*, uint64_t, uint32_t, _cl_device_id**, uint32_t*)       \
  X(GetDeviceInfo, int32_t, _cl_device_id*, TENTACL_CL_QUERY)                                      \
  X(CreateContext, _cl_context*, const intptr_t*, uint32_t, _cl_device_id* const*,                 \
    void (*)(const char*, const void*, size_t, void*), void*, int32_t*)                            \
  X(CreateCommandQueue, _cl_command_queue*, _cl_context*, _cl_device_id*, uint64_t, int32_t*)      \
  X(CreateBuffer, _cl_mem*, _cl_context*, uint64_t, size_t, void*, int32_t*)                       \
  X(CreateProgramWithSource, _cl_program*, _cl_context*, uint32_t, const char**, const size_t*,    \
    int32_t*)                                                                                      \
  X(CreateProgramWithBinary, _cl_program*, _cl_context*, uint32_t, _cl_device_id* const*,          \
    const size_t*, const unsigned char**, int32_t*, int32_t*)                                      \
  X(BuildProgram, int32_t, _cl_program*, uint32_t, _cl_device_id* const*, const char*,             \
    void (*)(_cl_program*, void*), void*)                                                          \
  X(GetProgramInfo, int32_t, _cl_program*, TENTACL_CL_QUERY)                                       \
  X(GetProgramBuildInfo, int32_t, _cl_program*, _cl_device_id*, TENTACL_CL_QUERY)                  \
  X(CreateKernel, _cl_kernel*, _cl_program*, const char*, int32_t*)                                \
  X(GetKernelWorkGroupInfo, int32_t, _cl_kernel*, _cl_device_id*, TENTACL_CL_QUERY)                \
  X(SetKernelArg, int32_t, _cl_kernel*, uint32_t, size_t, const void*)                             \
  X(EnqueueNDRangeKernel, int32_t, _cl_command_queue*, _cl_kernel*, uint32_t, const size_t*,       \
    const size_t*, const size_t*, TENTACL_CL_EVENTS)                                               \
  X(EnqueueReadBuffer, int32_t, _cl_command_queue*, _cl_mem*, uint32_t, size_t, size_t, void*,     \
    TENTACL_CL_EVENTS)                                                                             \
  X(EnqueueWriteBuffer, int32_t, _cl_command_queue*, _cl_mem*, uint32_t, size_t, size_t,           \
    const void*, TENTACL_CL_EVENTS)                                                                \
  X(EnqueueMapBuffer, void*, _cl_command_queue*, _cl_mem*, uint32_t, uint64_t, size_t, size_t,     \
    TENTACL_CL_EVENTS, int32_t*)                                                                   \
  X(EnqueueUnmapMemObject, int32_t, _cl_command_queue*, _cl_mem*, void*, TENTACL_CL_EVENTS)        \
  X(WaitForEvents, int32_t, uint32_t, _cl_event* const*)                                           \
  X(GetEventProfilingInfo, int32_t, _cl_event*, TENTACL_CL_QUERY)                                  \
  X(Flush, int32_t, _cl_command_queue*)                                                            \
  X(Finish, int32_t, _cl_command_queue*)                                                           \
  X(RetainContext, int32_t, _cl_context*)                                                          \
  X(RetainCommandQueue, int32_t, _cl_command_queue*)                                               \
  X(ReleaseContext, int32_t, _cl_context*)                                                         \
  X(ReleaseCommandQueue, int32_t, _cl_command_queue*)                                              \
  X(ReleaseMemObject, int32_t, _cl_mem*)                                                           \
  X(ReleaseProgram, int32_t, _cl_program*)                                                         \
  X(ReleaseKernel, int32_t, _cl_kernel*)                                                           \
  X(ReleaseEvent, int32_t, _cl_event*)
// clang-format on

namespace tentacl::opencl {

namespace cl {
#define TENTACL_CL_DEFINE(name, value) inline constexpr auto name = value;
TENTACL_CL_CONSTANTS(TENTACL_CL_DEFINE)
#undef TENTACL_CL_DEFINE
}  // namespace cl

struct Api {
#define TENTACL_CL_DECLARE(name, result, ...) result (*name)(__VA_ARGS__);
  TENTACL_CL_FUNCTIONS(TENTACL_CL_DECLARE)
#undef TENTACL_CL_DECLARE
};

// Opens the first of the libraries that can be. Returns why none could, or nothing.
std::string load_api(const std::vector<std::string>& libraries);

// False in a forked child, and after close_api().
bool api_is_usable();
// Throws unless it is usable.
const Api& api();
// Some drivers crash when called during exit, so from here on nothing is even released.
void close_api();

bool is_out_of_memory(int32_t status);
void check(int32_t status, const char* call);

struct Release {
  void operator()(_cl_context* object) const { release(&Api::ReleaseContext, object); }
  void operator()(_cl_command_queue* object) const { release(&Api::ReleaseCommandQueue, object); }
  void operator()(_cl_mem* object) const { release(&Api::ReleaseMemObject, object); }
  void operator()(_cl_program* object) const { release(&Api::ReleaseProgram, object); }
  void operator()(_cl_kernel* object) const { release(&Api::ReleaseKernel, object); }
  void operator()(_cl_event* object) const { release(&Api::ReleaseEvent, object); }

 private:
  static const Api* releasing_api();
  template <class Function, class Object>
  static void release(Function Api::* function, Object* object) {
    if (const Api* table = releasing_api()) (table->*function)(object);
  }
};
template <class Object>
using Owned = std::unique_ptr<Object, Release>;

// Runs a clGet...Info call, given all its arguments before the size.
template <class Function, class... Args>
std::string query_bytes(Function function, Args... args) {
  size_t size = 0;
  check(function(args..., 0, nullptr, &size), "a query");
  std::string bytes(size, '\0');
  check(function(args..., size, bytes.data(), nullptr), "a query");
  return bytes;
}
template <class Function, class... Args>
std::string query_text(Function function, Args... args) {
  return query_bytes(function, args...).c_str();
}
template <class T, class Function, class... Args>
T query(Function function, Args... args) {
  T value{};
  query_bytes(function, args...).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace tentacl::opencl
