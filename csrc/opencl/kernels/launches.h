// What a configured kernel does on each run.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "opencl/scheduler.h"
#include "ops/backend.h"

namespace tentacl::opencl {

// One launch, with all but its addresses fixed.
struct BoundLaunch {
  struct Tensor {
    int operand, element_size;
    bool by_value;  // A scalar in host memory.
  };

  std::shared_ptr<const CompiledKernel> kernel;
  std::vector<Tensor> tensors;
  std::vector<std::string> values;
  int64_t groups = 0, group_size = 0;

  // For kernels that accept any group size. The default is MAX_GROUP of cl/team.cl.
  void cover(int64_t items, int64_t largest_group = 256);
  // For kernels that need one size. False if the compiled kernel does not allow it.
  [[nodiscard]] bool set_groups(int64_t count, int64_t size);
  void set_arguments(Scheduler::Launch& launch, const Address* operands) const;
};

class LaunchSequence final : public Kernel {
 public:
  explicit LaunchSequence(Scheduler& scheduler) : scheduler_(scheduler) {}
  void run(const Address* operands) const override;
  double timed_run(const Address* operands, Device&) const override;

  std::vector<BoundLaunch> launches;

 private:
  Scheduler& scheduler_;
};

}  // namespace tentacl::opencl
