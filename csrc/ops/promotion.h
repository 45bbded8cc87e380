// NumPy's promotion rules, except that float64 appears only where an array already has it.
#pragma once

#include <span>

#include "core/tensor_info.h"

namespace tentacl {

DType promote(DType a, DType b);
// Weak operands count only by their kind.
DType promote(std::span<const TensorInfo> operands);

constexpr DType to_float(DType dtype) {
  return kind_of(dtype) >= Kind::Float ? dtype : DType::Float32;
}

// Raises if a cast would drop imaginary parts.
void expect_convertible(DType from, DType to);

// The dtype that scalar steps are computed in.
constexpr DType arithmetic_dtype(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

// The dtype that sums of products are computed in. Narrow integers wrap alike in a wider type.
constexpr DType accumulator_dtype(DType dtype) {
  if (size_of(dtype) >= 4) return dtype;
  return is_float(dtype) ? DType::Float32 : DType::Int32;
}

}  // namespace tentacl
