// Between quantised integers and floats.
#pragma once

#include "cpu/kernels/vector_math.h"
#include "ops/primitives.h"

namespace tentacl::cpu::TENTACL_ISA {

// Op::Dequantize.
TENTACL_INLINE Vec<float> dequantized(Vec<int32_t> q, Vec<float> zero_point, Vec<float> scale) {
  return in_register((__builtin_convertvector(q, Vec<float>) - zero_point) * scale);
}

// Op::Quantize. Adding kRounder rounds to even and leaves the integer in the low bits.
TENTACL_INLINE Vec<int32_t> quantized(Vec<float> x, Vec<float> zero_point, Vec<float> low,
                                      Vec<float> high) {
  const Vec<float> sum = (x == x ? x : 0.0f) + math::kRounder + zero_point;
  return Vec<int32_t>(clamp(sum, low + math::kRounder, high + math::kRounder));
}

// One vector of columns of a Requantize table.
class Requantizer {
 public:
  template <class Lanes>
  TENTACL_INLINE Requantizer(const int32_t* columns, int64_t row_stride, Lanes lanes) {
    const auto row = [&](int index)
                         TENTACL_LAMBDA { return load(columns + index * row_stride, lanes); };
    multiplier_ = Vec<float>(row(Requantize::Multiplier));
    excess_ = Vec<float>(row(Requantize::Excess));
    low_ = Vec<float>(row(Requantize::Low));
    high_ = Vec<float>(row(Requantize::High));
    zero_point_ = row(Requantize::ZeroPoint);
  }

  // `sum` includes the bias. Adding kRounder rounds to even, and leaves the integer in the low
  // bits.
  template <class Lanes>
  TENTACL_INLINE void store(void* destination, Vec<int32_t> sum, Lanes lanes) const {
    const Vec<float> steps =
        clamp((__builtin_convertvector(sum, Vec<float>) + excess_) * multiplier_, low_, high_);
    store_narrowed(static_cast<uint8_t*>(destination),
                   Vec<int32_t>(steps + math::kRounder) + zero_point_, lanes);
  }

  // The same for a result of 32 bits.
  template <class Lanes>
  TENTACL_INLINE void store_wide(void* destination, Vec<int32_t> sum, Lanes lanes,
                                 bool as_floats) const {
    const Vec<float> scaled = in_register(__builtin_convertvector(sum, Vec<float>) * multiplier_);
    const auto real = Vec<int32_t>(clamp(scaled + excess_, low_, high_));
    TENTACL_ISA::store(static_cast<int32_t*>(destination), splat<int32_t>(-as_floats) ? real : sum,
                       lanes);
  }

 private:
  Vec<float> multiplier_, excess_, low_, high_;
  Vec<int32_t> zero_point_;
};

}  // namespace tentacl::cpu::TENTACL_ISA
