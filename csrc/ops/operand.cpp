#include "ops/operand.h"

namespace tentacl {

Operand Operand::slice(int axis, int64_t first, int64_t count, int64_t step) const {
  Operand part = view(info, first * strides()[axis]);
  part.info.shape[axis] = count;
  part.info.strides[axis] *= step;
  return part;
}

Operand Operand::at(int axis, int64_t position) const {
  Operand part = slice(axis, position, 1);
  part.info.shape.erase(axis);
  part.info.strides.erase(axis);
  return part;
}

Operand Operand::split(int axis, int64_t outer, int64_t inner) const {
  Operand parts = slice(axis, 0, outer, inner);
  parts.info.shape.insert(axis + 1, inner);
  parts.info.strides.insert(axis + 1, strides()[axis]);
  return parts;
}

Operand Operand::along(int axis, int rank) const {
  Operand vector = *this;
  while (vector.rank() > 0 && vector.rank() < rank - axis) vector = vector.with_axis(1);
  return vector;
}

Operand Operand::reinterpreted(DType target) const {
  const int64_t from = size_of(dtype()), to = size_of(target);
  Operand result = to > from ? at(rank() - 1, 0) : *this;
  result.info.dtype = target;
  result.offset = offset * from / to;
  result.alignment = std::clamp<int64_t>(alignment * from / to, 1, kMaxAlignment);
  for (int64_t& stride : result.info.strides) stride = stride * from / to;
  if (to < from) {
    result.info.shape.push_back(from / to);
    result.info.strides.push_back(1);
  }
  return result;
}

Dims broadcast_shape(const Operands& operands) {
  Dims shape;
  for (const Operand& operand : operands) shape = broadcast_shapes(shape, operand.shape()).value();
  return shape;
}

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
