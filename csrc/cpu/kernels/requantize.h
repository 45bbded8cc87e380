// The two ends of a quantised product.
#pragma once

#include "cpu/kernels/vector_math.h"
#include "ops/primitives.h"

namespace tentacl::cpu::TENTACL_ISA {

// sum + the dot products of four unsigned bytes of a with four signed bytes of b. kNative stands
// for AVX-512 VNNI, which not all processors of that build have, so it is spelled out here alone.
template <bool kNative>
TENTACL_INLINE Vec<int32_t> add_byte_products(Vec<int32_t> a, Vec<int32_t> b, Vec<int32_t> sum) {
  if constexpr (kNative) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  using Shorts = Vec<int16_t>;
  const auto pairs = [](Shorts x, Shorts y) TENTACL_LAMBDA {
#if defined(__AVX512F__)
    return Vec<int32_t>(_mm512_madd_epi16(__m512i(x), __m512i(y)));
#elif defined(__AVX2__)
    return Vec<int32_t>(_mm256_madd_epi16(__m256i(x), __m256i(y)));
#elif defined(__x86_64__)
    return Vec<int32_t>(_mm_madd_epi16(__m128i(x), __m128i(y)));
#else
    return Vec<int32_t>(vpaddlq_s16(x * y));
#endif
  };
  return sum + pairs(Shorts(a) & 0xff, Shorts(b) << 8 >> 8) +
         pairs(Shorts(Vec<uint16_t>(a) >> 8), Shorts(b) >> 8);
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
