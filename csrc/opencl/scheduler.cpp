#include "opencl/scheduler.h"

#include <algorithm>

#include "ops/variants.h"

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

Owned<_cl_command_queue> create_queue(_cl_context* context, const DeviceInfo& info,
                                      uint64_t properties = 0) {
  int32_t status;
  Owned<_cl_command_queue> queue(
      api().CreateCommandQueue(context, info.device, properties, &status));
  check(status, "clCreateCommandQueue");
  return queue;
}

template <class Object>
Owned<Object> retained(int32_t (*retain)(Object*), Object* object) {
  check(retain(object), "adopting a queue");
  return Owned<Object>(object);
}

int64_t pool_bound(const DeviceInfo& info) {
  return std::min(info.memory_bytes / 8, int64_t(info.shares_memory ? 512 : 4096) << 20);
}

}  // namespace

Scheduler::Scheduler(const std::string& id, const DeviceInfo& info, DiskCache disk,
                     ForeignQueue given)
    : info_(info),
      context_(given.queue ? retained(api().RetainContext, given.context) : create_context(info)),
      queue_(given.queue ? retained(api().RetainCommandQueue, given.queue)
                         : create_queue(context_.get(), info)),
      pool_(id,
            {[this](int64_t bytes) { return create_buffer(bytes, info_.shares_memory); },
             [](void* memory) { Release()(static_cast<_cl_mem*>(memory)); }, info.max_allocation},
            pool_bound(info)),
      programs_(info, context_.get(), disk),
      tuning_(info, std::move(disk)) {}

std::shared_ptr<const CompiledKernel> Scheduler::compile(const std::string& source,
                                                         const char* options) {
  return programs_.get(with_planted_fault(source), options);
}

const TensorCores& Scheduler::tensor_cores() {
  static const TensorCores kNone;
  if (is_forced("device.portable")) return kNone;
  if (info_.tensor_speedup == 0 && !is_forced("device.tensor_cores")) return kNone;
  std::call_once(tried_tensor_cores_, [&] { tensor_cores_ = try_tensor_cores(*this); });
  return tensor_cores_;
}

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

void Scheduler::Launch::submit(_cl_command_queue* queue, int64_t groups, int64_t group_size,
                               _cl_event** event) {
  const size_t items = groups * group_size, group_items = group_size;
  scheduler_.enqueue("clEnqueueNDRangeKernel", [&] {
    return api_.EnqueueNDRangeKernel(queue, kernel_, 1, nullptr, &items, &group_items, 0, nullptr,
                                     event);
  });
}

void Scheduler::Launch::enqueue(int64_t groups, int64_t group_size) {
  submit(scheduler_.queue(), groups, group_size, nullptr);
  if (++scheduler_.launches_ % kLaunchesPerFlush == 0) scheduler_.flush();
}

double Scheduler::Launch::time(int64_t groups, int64_t group_size) {
  Owned<_cl_command_queue>& queue = scheduler_.timing_queue_;
  if (!queue)
    queue = create_queue(scheduler_.context_.get(), scheduler_.info_, cl::QUEUE_PROFILING_ENABLE);
  scheduler_.sync();
  _cl_event* event = nullptr;
  submit(queue.get(), groups, group_size, &event);
  const Owned<_cl_event> owned(event);
  check(api_.WaitForEvents(1, &event), "clWaitForEvents");
  const auto nanoseconds = [&](uint32_t moment) {
    uint64_t value = 0;
    check(api_.GetEventProfilingInfo(event, moment, sizeof value, &value, nullptr),
          "clGetEventProfilingInfo");
    return value;
  };
  return 1e-9 * (nanoseconds(cl::PROFILING_COMMAND_END) - nanoseconds(cl::PROFILING_COMMAND_START));
}

}  // namespace tentacl::opencl
