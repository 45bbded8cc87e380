// What a back end needs to know of Winograd's F(4x4, 3x3), whatever its kernels.
#pragma once

#include <algorithm>

#include "ops/operand.h"
#include "ops/primitives.h"

namespace tentacl::winograd {

// The points are 0, +-kNear, +-kFar and infinity. These give under half the error of the usual 1
// and 2.
constexpr double kNear = 0.625, kFar = 1.5;
constexpr int64_t kMaxChannels = 4096;  // More would lose accuracy.

inline bool suits(const WindowAxis& axis) {
  return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
}

inline bool suits(const Conv& conv, const Operands& operands) {
  const auto is_single = [](const Operand& x) { return x.dtype() == DType::Float32; };
  return suits(conv.y) && suits(conv.x) && conv.groups == 1 &&
         std::ranges::all_of(operands, is_single) && operands[0].shape()[3] <= kMaxChannels;
}

}  // namespace tentacl::winograd
