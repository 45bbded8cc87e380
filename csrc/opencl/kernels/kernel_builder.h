// Every kernel in cl/ has one signature: its tensors, one struct of sizes and strides, and the
// constants of its elementwise programs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "opencl/kernels/launches.h"
#include "opencl/kernels/program_source.h"

namespace tentacl::opencl {

class KernelBuilder {
 public:
  // Indices have 32 bits unless an operand, or `reach`, needs more.
  KernelBuilder(Scheduler& scheduler, const Operands& operands, double reach = 0);

  // Becomes the function `name`.
  void program(const char* name, const Program& program);
  // Becomes the function `name`, of no inputs.
  void constant(const char* name, DType dtype, double value);
  template <class... Parts>
  void define(const char* name, const Parts&... value) {
    defines_ += text("#define ", name, " ", value..., "\n");
  }
  void tensor(int operand, DType dtype, bool by_value = false) {
    tensors_.push_back({operand, size_of(dtype), by_value});
  }
  // All the operands, in order.
  void tensors(const Operands& operands);
  // The same, and defines the macros of cl/strided.cl, given how each source is read.
  void strided_tensors(const Operands& operands,
                       const std::function<const char*(const Operand&)>& access = {});
  // That file's Layout. `shape` is what a position is taken apart by; the operands' other axes are
  // left out.
  void layout(const Operands& operands, const Dims& shape);
  // The fields of the struct, in order.
  void indices(const Dims& values);
  void divisor(int64_t value);
  void axis(const WindowAxis& axis, int64_t stride);

  BoundLaunch build(const std::string& source, const char* options = "") const;
  // The power of two that cl/team.cl takes for the group size. All macros must be defined by now.
  int64_t team_limit(const std::string& source) const;
  // A kernel of one launch over `items`, in groups of team_limit().
  std::unique_ptr<Kernel> finish(std::string_view variant, const std::string& source,
                                 int64_t items) const;
  // A kernel of these launches, that notes this builder's variants beside the given ones.
  std::unique_ptr<LaunchSequence> sequence(std::vector<std::string_view> variants,
                                           std::vector<BoundLaunch> launches = {}) const;

 private:
  Scheduler& scheduler_;
  std::vector<ProgramSource> programs_;
  bool wide_;
  std::string defines_, fields_;
  std::vector<BoundLaunch::Tensor> tensors_;
};

// A bound on the offsets that a window computes, padding included.
double window_reach(const WindowAxis& y, const WindowAxis& x, const TensorInfo& image);

}  // namespace tentacl::opencl
