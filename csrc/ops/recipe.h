#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ops/backend.h"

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

  // Sources are broadcast to the destination's shape. They may be weak scalars on the host.
  void elementwise(const Program& program, Operands src, const Operand& dst);
  // Runs any other primitive, with all its operands cast to `dtype`.
  void add(const Primitive& primitive, Operands src, const Operand& dst, DType dtype);
  // Broadcasts and casts, within a device or between any two.
  void copy(const Operand& src, const Operand& dst);
  // The operand itself if it is on `device`, else a copy there.
  Operand on(Device* device, const Operand& operand);
  // A view where the strides allow one, else a view of a copy.
  Operand reshape(const Operand& operand, const Dims& shape);

  std::vector<Step> steps;
  Operands temporaries;

 private:
  Operand temporary(const TensorInfo& info, Device* device);
  Operand copy_of(const Operand& operand, const TensorInfo& layout, Device* device);
  void append(const Primitive& primitive, const Operands& given, Operands wanted);
  void transfer(const Operand& src, const Operand& dst);

  Backend& device_;
  Backend& host_;
  int first_temporary_;
};

}  // namespace tentacl
