#pragma once

#include <mutex>

#include "core/buffer_pool.h"
#include "opencl/program_cache.h"
#include "opencl/tensor_cores.h"
#include "opencl/tuning.h"

namespace tentacl::opencl {

// A queue that another library has made, which must be in order.
struct ForeignQueue {
  _cl_context* context = nullptr;
  _cl_command_queue* queue = nullptr;
};

// The context and the queue of one device. The queue is in order and every access to a buffer goes
// through it, so a pooled buffer can be handed out again at once: its new work follows its old.
class Scheduler {
 public:
  // Without a queue, it makes a context and a queue of its own.
  Scheduler(const std::string& id, const DeviceInfo& info, DiskCache disk, ForeignQueue given);

  const DeviceInfo& info() const { return info_; }
  _cl_command_queue* queue() const { return queue_.get(); }
  BufferPool& pool() { return pool_; }
  std::shared_ptr<const CompiledKernel> compile(const std::string& source,
                                                const char* options = "");
  void empty_caches() { pool_.empty(), programs_.empty(); }
  Tuning& tuning() { return tuning_; }
  // They are tried when first asked for.
  const TensorCores& tensor_cores();

  // Null when memory has run out.
  _cl_mem* create_buffer(int64_t bytes, bool host_visible) const;
  void flush() const { check(api().Flush(queue()), "clFlush"); }
  void sync() const { check(api().Finish(queue()), "clFinish"); }

  // Finishes all work, and lets no more begin.
  void close() { programs_.close(), mutex_.lock(), sync(); }

  // No kernel is queued while this lives. One that used a mapped buffer would be undefined.
  std::unique_lock<std::mutex> hold_launches() { return std::unique_lock(mutex_); }

  // Drivers allocate lazily, so any command may find memory short. It is then tried once more, with
  // the pool emptied and all that was pending finished.
  template <class Command>
  void enqueue(const char* call, const Command& command) {
    int32_t status = command();
    if (is_out_of_memory(status) || status == cl::OUT_OF_RESOURCES) {
      pool_.empty();
      sync();
      status = command();
    }
    check(status, call);
  }

  // Sets a kernel's arguments in order and enqueues it. Kernel objects are shared, so there is only
  // one Launch at a time.
  class Launch {
   public:
    Launch(Scheduler& scheduler, const CompiledKernel& kernel)
        : api_(api()),
          scheduler_(scheduler),
          kernel_(kernel.kernel.get()),
          lock_(scheduler.mutex_) {}

    void value(const void* data, size_t size);
    // For a TENSOR parameter of cl/common.cl.
    void tensor(Address address, int element_size);
    void enqueue(int64_t groups, int64_t group_size);
    // Runs it alone, and returns the seconds between its start and its end on the device.
    double time(int64_t groups, int64_t group_size);

   private:
    void submit(_cl_command_queue* queue, int64_t groups, int64_t group_size, _cl_event** event);

    const Api& api_;  // First, so that a forked child throws before it touches the mutex.
    Scheduler& scheduler_;
    _cl_kernel* const kernel_;
    const std::lock_guard<std::mutex> lock_;
    uint32_t next_ = 0;
  };

 private:
  const DeviceInfo& info_;
  const Owned<_cl_context> context_;
  const Owned<_cl_command_queue> queue_;
  Owned<_cl_command_queue> timing_queue_;  // Apart, because taking times slows some drivers.
  BufferPool pool_;
  ProgramCache programs_;
  Tuning tuning_;
  std::once_flag tried_tensor_cores_;
  TensorCores tensor_cores_;
  std::mutex mutex_;
  int64_t launches_ = 0;
};

}  // namespace tentacl::opencl
