// The two ends of quantised arithmetic.
#pragma once

#include "cpu/kernels/vector_math.h"
#include "ops/primitives.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {

// Whether this processor has AVX-512 VNNI, and the kernels being built are to use it.
inline bool has_vnni() {
#ifdef __AVX512F__
  return __builtin_cpu_supports("avx512vnni") && !is_forced("bytes.widened");
#else
  return false;
#endif
}

// sum + the dot products of pairs of int16. kNative is as below.
template <bool kNative>
TENTACL_INLINE Vec<int32_t> add_short_products(Vec<int32_t> a, Vec<int32_t> b, Vec<int32_t> sum) {
  if constexpr (kNative) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#if defined(__AVX512F__)
  return sum + Vec<int32_t>(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return sum + Vec<int32_t>(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif defined(__x86_64__)
  return sum + Vec<int32_t>(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  const auto x = int16x8_t(a), y = int16x8_t(b);
  return sum + Vec<int32_t>(
                   vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#endif
}

// sum + the dot products of four unsigned bytes of a with four signed bytes of b. kNative stands
// for AVX-512 VNNI, which not all processors of that build have, so it is spelled out here alone.
template <bool kNative>
TENTACL_INLINE Vec<int32_t> add_byte_products(Vec<int32_t> a, Vec<int32_t> b, Vec<int32_t> sum) {
  if constexpr (kNative) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  using Shorts = Vec<int16_t>;
  const auto add_pairs = [&](Shorts x, Shorts y) TENTACL_LAMBDA {
#ifdef __x86_64__
    sum = add_short_products<false>(Vec<int32_t>(x), Vec<int32_t>(y), sum);
#else
    sum += Vec<int32_t>(vpaddlq_s16(x * y));  // Products of bytes fit in 16 bits.
#endif
  };
  add_pairs(Shorts(a) & 0xff, Shorts(b) << 8 >> 8);
  add_pairs(Shorts(Vec<uint16_t>(a) >> 8), Shorts(b) >> 8);
  return sum;
}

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
