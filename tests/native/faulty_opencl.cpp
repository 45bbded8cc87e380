// An OpenCL library that forwards to the real one, but can fail any call, and with
// FAULTY_OPENCL_MEMORY set to "shared" or "discrete" reports and enforces small limits. It can also
// run out of memory.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>
#include <tuple>
#include <vector>

#include "opencl/api.h"

namespace {

namespace cl = tentacl::opencl::cl;

constexpr uint64_t kGroupSize = 64, kLocalBytes = 16 << 10, kBufferBytes = 32 << 20;
constexpr int32_t kInvalidGroupSize = -54, kInvalidBufferSize = -61;
constexpr uint32_t kKernelLocalBytes = 0x11B2;

std::atomic<int64_t> calls_left{-1}, live{0};
std::atomic<int32_t> planned_status{0};
const char* const memory = std::getenv("FAULTY_OPENCL_MEMORY");

template <class Function>
Function* real(const char* name) {
  static void* const library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// A buffer takes its share of the device's memory when it is created, or lazily when first used.
struct Heap {
  std::mutex mutex;
  std::map<_cl_mem*, int64_t> waiting, placed;  // With their bytes.
  std::vector<_cl_mem*> arguments;              // Of the next launch; some are just numbers.
  int64_t used = 0, total = INT64_MAX;
  bool is_lazy = false;

  bool place(_cl_mem* buffer) {
    const auto found = waiting.find(buffer);
    if (found == waiting.end()) return true;
    if (found->second > total - used) return false;
    used += found->second;
    placed.insert(waiting.extract(found));
    return true;
  }

  // Whether there is room for the call with these parameters.
  bool admits(_cl_context*, uint64_t, size_t bytes, void*, int32_t*) {
    return is_lazy || int64_t(bytes) <= total - used;
  }
  bool admits(_cl_kernel*, uint32_t index, size_t size, const void* value) {
    if (index == 0) arguments.clear();
    if (value && size == sizeof(_cl_mem*)) std::memcpy(&arguments.emplace_back(), value, size);
    return true;
  }
  bool admits(_cl_command_queue*, _cl_kernel*, auto...) {
    return std::ranges::all_of(arguments, [&](_cl_mem* buffer) { return place(buffer); });
  }
  bool admits(_cl_command_queue*, _cl_mem* buffer, auto...) { return place(buffer); }
  bool admits(auto...) { return true; }

  void add(_cl_mem* buffer, int64_t bytes) {
    const std::lock_guard lock(mutex);
    waiting[buffer] = bytes;
    if (!is_lazy) place(buffer);
  }

  void remove(_cl_mem* buffer) {
    const std::lock_guard lock(mutex);
    waiting.erase(buffer);
    if (const auto entry = placed.extract(buffer)) used -= entry.mapped();
  }
};
Heap& heap = *new Heap;  // Never destroyed, since a thread may call during exit.

// Results are read as the low bytes of a 64-bit number.
void limit_answer(uint32_t what, size_t size, void* answer) {
  uint64_t value = 0;
  std::memcpy(&value, answer, std::min<size_t>(size, 8));
  switch (what) {
    case cl::DEVICE_MAX_WORK_GROUP_SIZE:
    case cl::KERNEL_WORK_GROUP_SIZE:
      value = std::min(value, kGroupSize);
      break;
    case cl::DEVICE_LOCAL_MEM_SIZE:
      value = kLocalBytes;
      break;
    case cl::DEVICE_LOCAL_MEM_TYPE:
      value = cl::LOCAL;
      break;
    case cl::DEVICE_MAX_MEM_ALLOC_SIZE:
      value = kBufferBytes;
      break;
    case cl::DEVICE_HOST_UNIFIED_MEMORY:
      value = std::string_view(memory) == "shared";
      break;
    case cl::DEVICE_EXTENSIONS:
      for (const char* name : {"cl_khr_fp64", "cl_nv_device"}) {
        if (char* found = std::strstr(static_cast<char*>(answer), name)) *found = 'x';
      }
      return;
    default:
      return;
  }
  std::memcpy(answer, &value, std::min<size_t>(size, 8));
}

int32_t refusal(_cl_context*, uint64_t, size_t bytes, void*, int32_t*) {
  return bytes > kBufferBytes ? kInvalidBufferSize : 0;
}

int32_t refusal(_cl_command_queue*, _cl_kernel* kernel, uint32_t, const size_t*, const size_t*,
                const size_t* group, uint32_t, _cl_event* const*, _cl_event**) {
  using Query = int32_t(_cl_kernel*, _cl_device_id*, uint32_t, size_t, void*, size_t*);
  uint64_t bytes = 0;
  real<Query>("clGetKernelWorkGroupInfo")(kernel, nullptr, kKernelLocalBytes, 8, &bytes, nullptr);
  return *group > kGroupSize ? kInvalidGroupSize : bytes > kLocalBytes ? cl::OUT_OF_RESOURCES : 0;
}

int32_t refusal(auto...) { return 0; }

template <const char* kName, class Result, class... Args>
Result forward(Args... args) {
  constexpr std::string_view kCall = kName;
  constexpr size_t kCount = sizeof...(Args);
  const std::tuple given{args...};
  const auto last = std::get<kCount - 1>(given);
  int32_t status = memory ? refusal(args...) : 0;
  if (const std::lock_guard lock(heap.mutex); !status && !heap.admits(args...))
    status = cl::MEM_OBJECT_ALLOCATION_FAILURE;
  if (!kCall.starts_with("clRelease") && calls_left-- == 0) status = planned_status;
  if constexpr (std::is_pointer_v<Result>) {
    if (status) return *last = status, nullptr;
  } else if (status) {
    return status;
  }

  static auto* const function = real<Result(Args...)>(kName);
  if constexpr (kCall == "clReleaseMemObject") heap.remove(last);
  const Result result = function(args...);
  if constexpr (kCall == "clCreateBuffer") {
    if (result) heap.add(result, std::get<2>(given));
  }
  if constexpr (kCall.starts_with("clCreate")) live += result != nullptr;
  if constexpr (kCall.starts_with("clRetain")) live += !result;
  if constexpr (kCall.starts_with("clRelease")) --live;
  if constexpr (std::is_same_v<decltype(last), _cl_event** const>) live += last && !result;
  if constexpr (kCall == "clGetDeviceInfo" || kCall == "clGetKernelWorkGroupInfo") {
    if (void* answer = std::get<kCount - 2>(given); memory && answer)
      limit_answer(std::get<kCount - 4>(given), std::get<kCount - 3>(given), answer);
  }
  return result;
}

}  // namespace

extern "C" {

#define DEFINE(name, Result, ...)                                                                 \
  static constexpr char k##name[] = "cl" #name;                                                   \
  static Result (*resolve##name())(__VA_ARGS__) { return forward<k##name, Result, __VA_ARGS__>; } \
  Result cl##name(__VA_ARGS__) __attribute__((ifunc("resolve" #name)));
TENTACL_CL_FUNCTIONS(DEFINE)

// Fails the call after this many others. Returns whether the last such plan has been carried out.
bool fail_after(int64_t calls, int32_t status) {
  planned_status = status;
  return calls_left.exchange(calls) < 0;
}

// From now on, buffers may take only this many bytes more than they do.
void leave_memory(int64_t bytes, bool is_lazy) {
  const std::lock_guard lock(heap.mutex);
  heap.total = heap.used + bytes;
  heap.is_lazy = is_lazy;
}

// Contexts, queues, buffers, programs, kernels and events.
int64_t live_objects() { return live; }
}
