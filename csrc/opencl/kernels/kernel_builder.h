// Every kernel in cl/ has one signature: its tensors, one struct of sizes and strides, and the
// constants of its elementwise program.
#pragma once

#include <string>
#include <vector>

#include "opencl/kernels/program_source.h"
#include "opencl/scheduler.h"
#include "ops/backend.h"

namespace tentacl::opencl {

// One launch, with all but its addresses fixed.
struct BoundLaunch {
  struct Tensor {
    int operand, element_size;
    bool by_value;  // A scalar in host memory.
  };

  const CompiledKernel* kernel;
  std::vector<Tensor> tensors;
  std::vector<std::string> values;
  int64_t groups = 0, group_size = 0;

  // For kernels that accept any group size.
  void cover(int64_t items);
};

class LaunchSequence final : public Kernel {
 public:
  explicit LaunchSequence(Scheduler& scheduler) : scheduler_(scheduler) {}
  void run(const Address* operands) const override;

  std::vector<BoundLaunch> launches;

 private:
  Scheduler& scheduler_;
};

class KernelBuilder {
 public:
  // Indices have 32 bits unless an operand, or `reach`, needs more.
  KernelBuilder(Scheduler& scheduler, const Operands& operands, const Program& program,
                double reach = 0);

  template <class... Parts>
  void define(const char* name, const Parts&... value) {
    defines_ += text("#define ", name, " ", value..., "\n");
  }
  void tensor(int operand, DType dtype, bool by_value = false) {
    tensors_.push_back({operand, size_of(dtype), by_value});
  }
  // The fields of the struct, in order.
  void indices(const Dims& values);
  void divisor(int64_t value);
  void axis(const WindowAxis& axis, int64_t stride);

  BoundLaunch build(const std::string& source) const;
  // A sequence with no launches yet, that notes this builder's variants beside the given ones.
  std::unique_ptr<LaunchSequence> sequence(std::vector<std::string_view> variants) const;

 private:
  Scheduler& scheduler_;
  ProgramSource program_;
  bool wide_;
  std::string defines_, fields_;
  std::vector<BoundLaunch::Tensor> tensors_;
};

// A bound on the offsets that a window computes, padding included.
double window_reach(const WindowAxis& y, const WindowAxis& x, const TensorInfo& image);

}  // namespace tentacl::opencl
