#pragma once

#include "core/inline_vector.h"
#include "ops/operand.h"

namespace tentacl::cpu::TENTACL_ISA {

// Walks the indices of a shape in C order, keeping each operand's byte offset, with no division
// after the start.
class Odometer {
 public:
  // `strides` has one entry per operand, in bytes.
  Odometer(const Dims& shape, const std::vector<Dims>& strides, int64_t position)
      : index(shape), shape_(shape), strides_(strides) {
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      index[axis] = position == 0 ? 0 : position % shape[axis];
      if (position != 0) position /= shape[axis];
    }
    for (const Dims& stride : strides) {
      int64_t offset = 0;
      for (int axis = 0; axis < shape.size(); ++axis) offset += index[axis] * stride[axis];
      offsets.push_back(offset);
    }
  }

  void advance() {
    for (int axis = shape_.size() - 1; axis >= 0; --axis) {
      const int64_t step = index[axis] + 1 < shape_[axis] ? 1 : -index[axis];
      index[axis] += step;
      for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += step * strides_[i][axis];
      if (step == 1) return;
    }
  }

  Dims index;
  InlineVector<int64_t, 8> offsets;

 private:
  const Dims& shape_;
  const std::vector<Dims>& strides_;
};

}  // namespace tentacl::cpu::TENTACL_ISA
