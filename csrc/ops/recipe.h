#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ops/backend.h"
#include "ops/value.h"

namespace tentacl {

// The kernels that an operator is lowered to, in order, and the temporaries between them. It adds
// the casts, copies and transfers that kernels need, so that neither operators nor kernels do.
class Recipe {
 public:
  struct Step {
    std::unique_ptr<Kernel> kernel;
    Operands operands;  // Sources, destination, workspace.
    size_t source_count;
  };

  // Work runs on `device`. Slots below `first_temporary` are the caller's.
  Recipe(Backend& device, Backend& host, int first_temporary)
      : device_(device), host_(host), first_temporary_(first_temporary) {}

  // `info` must be dense, apart from broadcast axes.
  Operand temporary(const TensorInfo& info) { return temporary(info, &device_); }
  Operand temporary(const TensorInfo& info, Device* device);

  // A table that is made once, with the plan.
  // It is int16, int32, int64, float32 or float64, and on the recipe's device unless another is
  // given.
  Operand table(const std::vector<double>& values, const Dims& shape, DType dtype,
                Device* device = nullptr);
  // 0, 1, ... count - 1.
  Operand iota(int64_t count, DType dtype, Device* device = nullptr);

  // Sources are broadcast to the destination's shape. They may be weak scalars on the host.
  void elementwise(const Program& program, Operands src, const Operand& dst);
  // The same for a formula, which gets 16-bit floats widened. Its result is cast to dst's dtype.
  void map(const Operands& src, const Formula& formula, const Operand& dst);
  // The same into a new temporary.
  Operand map(const Operands& src, const Formula& formula);
  static Program widening_program(const Operands& src, const Formula& formula);
  void fill(const Operand& dst, double value);
  // Runs any other primitive; with `dtype`, after casting all its operands to that.
  void add(const Primitive& primitive, Operands src, const Operand& dst,
           std::optional<DType> dtype = {});
  // Stops the run with this error if the one boolean is true. On OpenCL it waits for that boolean.
  void fail_if(const Operand& flag, Error error);
  // Broadcasts and casts, within a device or between any two.
  void copy(const Operand& src, const Operand& dst);
  // The operand itself if it is on `device`, else a copy there.
  Operand on(Device* device, const Operand& operand);
  // The operand itself if it has this dtype, else a copy; with `contiguous`, also unless in C
  // order.
  Operand as(const Operand& operand, DType dtype, bool contiguous = false);
  // Lets `write` fill dst as a tensor of another shape, through a temporary if no view can be had.
  // With `contiguous_as`, that tensor is in C order and of that dtype.
  void write_reshaped(const Operand& dst, const Dims& shape,
                      const std::function<void(const Operand&)>& write,
                      std::optional<DType> contiguous_as = {});
  // A view where the strides allow one, else a view of a copy.
  Operand reshape(const Operand& operand, const Dims& shape);

  Backend& device() const { return device_; }
  Backend& host() const { return host_; }

  std::vector<Step> steps;
  Operands temporaries;
  std::vector<Buffer> constants;  // Per temporary; empty for most.

 private:
  Operand copy_of(const Operand& operand, const TensorInfo& layout, Device* device);
  void append(const Primitive& primitive, const Operands& given, Operands wanted);
  void transfer(const Operand& src, const Operand& dst);

  Backend& device_;
  Backend& host_;
  int first_temporary_;
};

}  // namespace tentacl
