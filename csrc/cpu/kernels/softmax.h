// The softmax of one line that lies in cache.
#pragma once

#include "cpu/kernels/lines.h"
#include "cpu/kernels/vector_math.h"

namespace tentacl::cpu::TENTACL_ISA {

// In every lane. NaN need not be found here: it reaches the sum of the powers anyway.
template <class T>
TENTACL_INLINE Vec<T> greatest_of(const T* x, int64_t length) {
  const auto larger = [](Vec<T> a, Vec<T> b) TENTACL_LAMBDA { return a > b ? a : b; };
  return fold_lanes(fold_line(x, length, splat<T>(-INFINITY), kUnchanged, larger), larger);
}

// y = softmax(x * scale), for a positive scale. With `safe`, zero where all of x is -inf.
template <class T>
TENTACL_INLINE void softmax_line(const T* x, T* y, int64_t length, T scale, bool safe) {
  using V = Vec<T>;
  V most = greatest_of(x, length);
  if (safe && most[0] == -INFINITY) most = V{};
  const auto powers = [&](V value, int64_t i, auto lanes) TENTACL_LAMBDA {
    // This pass leaves memory idle, so it asks for the lines that are likely to follow.
    __builtin_prefetch(x + length + i);
    __builtin_prefetch(y + length + i);
    const V power = math::exp((value - most) * scale);
    store(y + i, power, lanes);
    return power;
  };
  const T total = sum_of_lanes(fold_line(x, length, V{}, powers, kPlus));
  const T factor = safe && total == 0 ? 0 : 1 / total;
  for_each_vector<kLanes<T>>(length, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
    store(y + i, load(y + i, lanes) * factor, lanes);
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
