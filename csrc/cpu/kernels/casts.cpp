#include "cpu/kernels/casts.h"

#include <cmath>
#include <limits>

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/lanewise.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

using Floats = Vec<float>;
using Halves = Vec<uint16_t, kLanes<float>>;
using Words = Vec<uint32_t>;

TENTACL_INLINE Floats widen(Halves half) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(-1, __m256i(half));
#elif defined(__AVX2__)
  return _mm256_cvtph_ps(__m128i(half));
#elif defined(__aarch64__)
  return vcvt_f32_f16(float16x4_t(half));
#else
  // Multiplying corrects the exponent's bias, and normalises subnormal numbers with it.
  const Words bits = __builtin_convertvector(half, Words), magnitude = (bits & 0x7fff) << 13;
  const Words finite = Words(Floats(magnitude) * 0x1p112f);
  return Floats((bits & 0x8000) << 16 | ((bits & 0x7c00) == 0x7c00 ? finite | 0x7f800000 : finite));
#endif
}

TENTACL_INLINE Halves narrow(Floats x) {
#if defined(__AVX512F__)
  return Halves(_mm512_maskz_cvtps_ph(-1, x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
  return Halves(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  return Halves(vcvt_f16_f32(x));
#else
  const Words magnitude = Words(x) & 0x7fffffff;
  const Floats a = Floats(magnitude);
  const Words normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Next to 0.5, floats are as far apart as subnormal halves, so the addition does the rounding.
  const Words subnormal = Words(a + 0.5f) - bits_as<uint32_t>(0.5f);
  const Words beyond = a != a ? splat(0x7e00u) : splat(0x7c00u);
  const Words bits = a < 0x1p-14f ? subnormal : a < 65536.0f ? normal : beyond;
  return __builtin_convertvector(bits | (Words(x) >> 16 & 0x8000), Halves);
#endif
}

// Rounds toward zero and marks an inexact result in the last bit, so that rounding again to float16
// gives what one rounding would.
TENTACL_INLINE float round_to_odd(double x) {
  const float nearest = float(x);
  const uint32_t bits = bits_as<uint32_t>(nearest) - (std::abs(double(nearest)) > std::abs(x));
  return bits_as<float>(bits | (double(nearest) != x));
}

template <class To, class From>
TENTACL_INLINE To convert(From x) {
  if constexpr (std::is_same_v<From, Boolean>) {
    return To(x != Boolean());
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return Boolean(x != 0);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    // The limit itself where a float can hold it, else the power of two above.
    constexpr From kHigh = From(Limits::max()), kLow = From(Limits::min());
    const From inside = x > kLow ? (x < kHigh ? x : 0) : (x <= kLow ? kLow : 0);
    return x >= kHigh ? Limits::max() : To(inside);
  } else {
    return To(x);
  }
}

template <class From, class To>
Loop cast() {
  return lanewise<To, From>([](From x) { return convert<To>(x); });
}

// Ties go to even, and NaN stays NaN.
TENTACL_INLINE uint16_t to_bfloat(uint32_t bits) {
  return ((bits & 0x7fffffff) > 0x7f800000 ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >>
         16;
}

void from_half(void* result, const void* const* args, int64_t count) {
  const auto* from = static_cast<const uint16_t*>(args[0]);
  for_each_vector<kLanes<float>>(count, [&](int64_t i, auto lanes) {
    store(static_cast<float*>(result) + i, widen(load<uint16_t, kLanes<float>>(from + i, lanes)),
          lanes);
  });
}

void to_half(void* result, const void* const* args, int64_t count) {
  const auto* from = static_cast<const float*>(args[0]);
  for_each_vector<kLanes<float>>(count, [&](int64_t i, auto lanes) {
    store(static_cast<uint16_t*>(result) + i, narrow(load(from + i, lanes)), lanes);
  });
}

void double_to_half(void* result, const void* const* args, int64_t count) {
  constexpr int64_t kPiece = 256;
  float odd[kPiece];
  const void* piece = odd;
  for (int64_t first = 0; first < count; first += kPiece) {
    const int64_t size = std::min(kPiece, count - first);
    const double* from = static_cast<const double*>(args[0]) + first;
    for (int64_t i = 0; i < size; ++i) odd[i] = round_to_odd(from[i]);
    to_half(static_cast<uint16_t*>(result) + first, &piece, size);
  }
}

}  // namespace

Loop cast_loop(DType from, DType to) {
  if (from == DType::Float16) return from_half;
  if (to == DType::Float16) return from == DType::Float64 ? double_to_half : to_half;
  if (from == DType::BFloat16)
    return lanewise<uint32_t, uint16_t>([](uint16_t x) { return uint32_t(x) << 16; });
  if (to == DType::BFloat16)
    return lanewise<uint16_t, uint32_t>([](uint32_t x) { return to_bfloat(x); });
  // The real part is the low half.
  if (from == DType::Complex64) return cast_loop(DType::UInt64, DType::UInt32);
  if (to == DType::Complex64) return cast_loop(DType::UInt32, DType::UInt64);
  return with_type(from, [&]<class From>(From) {
    return with_type(to, []<class To>(To) -> Loop {
      if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
        return cast<From, std::make_unsigned_t<To>>();  // One loop serves both signs.
      } else {
        return cast<From, To>();
      }
    });
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
