#include "opencl/scheduler.h"

#include <algorithm>

namespace tentacl::opencl {
namespace {

// Some drivers start nothing until a flush.
constexpr int kLaunchesPerFlush = 16;

Owned<_cl_context> create_context(const DeviceInfo& info) {
  const intptr_t properties[] = {cl::CONTEXT_PLATFORM, intptr_t(info.platform), 0};
  int32_t status;
  Owned<_cl_context> context(
      api().CreateContext(properties, 1, &info.device, nullptr, nullptr, &status));
  check(status, "clCreateContext");
  return context;
}

Owned<_cl_command_queue> create_queue(_cl_context* context, const DeviceInfo& info) {
  int32_t status;
  Owned<_cl_command_queue> queue(api().CreateCommandQueue(context, info.device, 0, &status));
  check(status, "clCreateCommandQueue");
  return queue;
}

int64_t pool_bound(const DeviceInfo& info) {
  return std::min(info.memory_bytes / 8, int64_t(info.shares_memory ? 512 : 4096) << 20);
}

}  // namespace

Scheduler::Scheduler(const std::string& id, const DeviceInfo& info, DiskCache disk)
    : info_(info),
      context_(create_context(info)),
      queue_(create_queue(context_.get(), info)),
      pool_(id,
            {[this](int64_t bytes) { return create_buffer(bytes, info_.shares_memory); },
             [](void* memory) { Release()(static_cast<_cl_mem*>(memory)); }, info.max_allocation},
            pool_bound(info)),
      programs_(info, context_.get(), std::move(disk)) {}

_cl_mem* Scheduler::create_buffer(int64_t bytes, bool host_visible) const {
  const uint64_t flags = cl::MEM_READ_WRITE | (host_visible ? cl::MEM_ALLOC_HOST_PTR : 0);
  int32_t status;
  _cl_mem* memory = api().CreateBuffer(context_.get(), flags, bytes, nullptr, &status);
  if (is_out_of_memory(status) || status == cl::OUT_OF_RESOURCES) return nullptr;
  check(status, "clCreateBuffer");
  return memory;
}

void Scheduler::Launch::value(const void* data, size_t size) {
  check(api_.SetKernelArg(kernel_, next_++, size, data), "clSetKernelArg");
}

void Scheduler::Launch::tensor(Address address, int element_size) {
  const int64_t start = address.offset / element_size;
  value(&address.memory, sizeof address.memory);
  value(&start, scheduler_.info_.has_int64 ? 8 : 4);
}

void Scheduler::Launch::enqueue(int64_t groups, int64_t group_size) {
  const size_t global = groups * group_size, local = group_size;
  scheduler_.enqueue("clEnqueueNDRangeKernel", [&] {
    return api_.EnqueueNDRangeKernel(scheduler_.queue(), kernel_, 1, nullptr, & global, & local, 0,
                                     nullptr, nullptr);
  });
  if (++scheduler_.launches_ % kLaunchesPerFlush == 0) scheduler_.flush();
}

}  // namespace tentacl::opencl
