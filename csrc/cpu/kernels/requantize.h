#pragma once

#include "cpu/kernels/vector_math.h"
#include "ops/primitives.h"

namespace tentacl::cpu::TENTACL_ISA {

// One vector of columns of a Requantize table.
class Requantizer {
 public:
  template <class Lanes>
  TENTACL_INLINE Requantizer(const int32_t* columns, int64_t row_stride, Lanes lanes) {
    const auto row = [&](int index)
                         TENTACL_LAMBDA { return load(columns + index * row_stride, lanes); };
    multiplier_ = Vec<float>(row(Requantize::Multiplier));
    low_ = Vec<float>(row(Requantize::Low));
    high_ = Vec<float>(row(Requantize::High));
    zero_point_ = row(Requantize::ZeroPoint);
  }

  // `sum` includes the bias. Adding kRounder rounds to even, and leaves the integer in the low
  // bits.
  template <class Lanes>
  TENTACL_INLINE void store(void* destination, Vec<int32_t> sum, Lanes lanes) const {
    const Vec<float> steps =
        clamp(__builtin_convertvector(sum, Vec<float>) * multiplier_, low_, high_);
    store_narrowed(static_cast<uint8_t*>(destination),
                   Vec<int32_t>(steps + math::kRounder) + zero_point_, lanes);
  }

 private:
  Vec<float> multiplier_, low_, high_;
  Vec<int32_t> zero_point_;
};

}  // namespace tentacl::cpu::TENTACL_ISA
