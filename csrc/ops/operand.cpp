#include "ops/operand.h"

namespace tentacl {

void merge_axes(Operands& operands, int kept) {
  const auto erase = [&](int axis) {
    for (Operand& operand : operands) {
      operand.info.shape.erase(axis);
      operand.info.strides.erase(axis);
    }
  };
  const Dims& shape = operands.back().shape();
  for (int axis = shape.size() - kept - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) erase(axis);
  }
  for (int axis = shape.size() - kept - 2; axis >= 0; --axis) {
    const bool merges = std::all_of(operands.begin(), operands.end(), [&](const Operand& operand) {
      return operand.strides()[axis] == operand.strides()[axis + 1] * shape[axis + 1];
    });
    if (!merges) continue;
    for (Operand& operand : operands) operand.info.shape[axis + 1] *= operand.shape()[axis];
    erase(axis);
  }
}

void simplify_loops(Operands& operands) {
  const Dims order = operands.back().info.memory_order();
  for (Operand& operand : operands) operand.info = operand.info.permuted(order);
  merge_axes(operands);
  for (Operand& operand : operands) {
    if (operand.shape().empty()) operand.info = TensorInfo({1}, operand.dtype());
  }
}

bool bring_crossing_axis_inward(Operands& operands) {
  const int last = operands[0].info.rank() - 1;
  for (const Operand& candidate : operands) {
    for (int axis = 0; axis < last && lies_across(candidate); ++axis) {
      if (candidate.strides()[axis] != 1) continue;
      for (Operand& operand : operands) {
        std::swap(operand.info.shape[axis], operand.info.shape[last - 1]);
        std::swap(operand.info.strides[axis], operand.info.strides[last - 1]);
      }
      return true;
    }
  }
  return false;
}

}  // namespace tentacl
