// Elementary functions on vectors. The float32 polynomials come from scripts/fit_polynomials.py;
// float64 goes lane by lane through the C library.
#pragma once

#include <cmath>

#include "cpu/simd.h"

namespace tentacl::cpu::TENTACL_ISA::math {

using Floats = Vec<float>;
using Doubles = Vec<double>;
using Ints = Vec<int32_t>;

template <class V, class Function>
TENTACL_INLINE V each_lane(V x, const Function& function) {
  for (int i = 0; i < kLanesOf<V>; ++i) x[i] = function(x[i]);
  return x;
}

// c0 + x (c1 + x (c2 + ...))
template <class... Rest>
TENTACL_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return fma(polynomial(x, rest...), x, splat(first));
  }
}

template <class V>
TENTACL_INLINE V abs(V x) {
  using Bits = decltype(x < x);
  if constexpr (std::is_floating_point_v<Element<V>>) return V(Bits(x) & ~Bits(-V{}));
  return x < 0 ? -x : x;
}

// `magnitude` must not be negative.
TENTACL_INLINE Floats with_sign_of(Floats magnitude, Floats sign) {
  return Floats(Ints(magnitude) | (Ints(sign) & INT32_MIN));
}

template <class V>
TENTACL_INLINE V sqrt(V x) {
  [[maybe_unused]] constexpr bool kFloat = std::is_same_v<V, Floats>;
#if defined(__AVX512F__)
  if constexpr (kFloat) return _mm512_maskz_sqrt_ps(-1, x);
#elif defined(__AVX2__)
  if constexpr (kFloat) return _mm256_sqrt_ps(x);
#elif defined(__x86_64__)
  if constexpr (kFloat) return _mm_sqrt_ps(x);
#else
  if constexpr (kFloat) return vsqrtq_f32(x);
#endif
  return each_lane(x, [](auto lane) { return std::sqrt(lane); });
}

// ln 2 in two parts; the first has few enough bits that its multiples are exact.
inline constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;
// Adding this pushes the fraction out of a float's bits, and leaves the integer in the low ones.
inline constexpr float kRounder = 0x1.8p23f;

// exp(x) = 2^n exp(r), with |r| <= ln(2) / 2.
TENTACL_INLINE Floats exp(Floats x) {
  x = clamp(x, splat(-104.0f), splat(89.0f));  // Past these, the result is 0 or infinity.
  const Floats shifted = fma(x, splat(float(M_LOG2E)), splat(kRounder)), n = shifted - kRounder;
  const Floats r = fma(n, splat(-kLn2Low), fma(n, splat(-kLn2High), x));
  const Floats y =
      polynomial(r, 1.0f, 1.0f, 0.49999994f, 0.16666521f, 0.04166839f, 0.00836871f, 0.0013814613f);
#if defined(__AVX512F__)
  return _mm512_maskz_scalef_ps(-1, y, n);
#else
  // Two factors, since 2^n itself may be out of range.
  const Ints power = Ints(shifted) - bits_as<int32_t>(kRounder), half = power >> 1;
  return y * Floats((half + 127) << 23) * Floats((power - half + 127) << 23);
#endif
}

// log(x) = e ln(2) + log(1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
TENTACL_INLINE Floats log(Floats x) {
  const Ints tiny = x < 0x1p-126f;
  const Ints bits = Ints(tiny ? x * 0x1p23f : x);
  const Ints exponent = (bits - bits_as<int32_t>(float(M_SQRT1_2))) >> 23;
  const Floats f = Floats(bits - (exponent << 23)) - 1.0f;
  const Floats e = __builtin_convertvector(exponent - (tiny & 23), Floats);
  const Floats tail = fma(f * f,
                          polynomial(f, -0.4999999f, 0.3333395f, -0.25001764f, 0.19962025f,
                                     -0.16570264f, 0.14918263f, -0.14309621f, 0.087367214f),
                          e * kLn2Low);
  const Floats y = fma(e, splat(kLn2High), f + tail);
  const Floats special = x == 0 ? splat(-INFINITY) : x < 0 ? splat(NAN) : x;
  return (x > 0) & (x < INFINITY) ? y : special;
}

TENTACL_INLINE Floats tanh(Floats x) {
  const Floats a = abs(x), square = a * a;
  const Floats near_zero = fma(
      a * square,
      polynomial(square, -0.33333284f, 0.13331491f, -0.053743497f, 0.020650588f, -0.005717045f), a);
  const Floats far = 1.0f - 2.0f / (exp(a + a) + 1.0f);
  return with_sign_of(a < 0.625f ? near_zero : far, x);
}

// Away from zero, log(1 - erf) is smooth enough for a polynomial. From 4 on, erf rounds to 1.
TENTACL_INLINE Floats erf(Floats x) {
  const Floats a = clamp(abs(x), splat(0.0f), splat(4.0f));
  const Floats near_zero =
      fma(a,
          polynomial(a * a, 0.12837917f, -0.37612626f, 0.112836f, -0.026854444f, 0.0051895357f,
                     -0.0008020842f, 7.889123e-05f),
          a);
  const Floats far =
      1.0f - exp(polynomial(a - 1.0f, -1.8496056f, -2.6389668f, -0.8431183f, -0.041500688f,
                            0.009890892f, -0.0018261631f, 0.00018557398f));
  return with_sign_of(a < 1.0f ? near_zero : far, x);
}

inline Doubles exp(Doubles x) {
  return each_lane(x, [](double lane) { return std::exp(lane); });
}
inline Doubles log(Doubles x) {
  return each_lane(x, [](double lane) { return std::log(lane); });
}
inline Doubles tanh(Doubles x) {
  return each_lane(x, [](double lane) { return std::tanh(lane); });
}
inline Doubles erf(Doubles x) {
  return each_lane(x, [](double lane) { return std::erf(lane); });
}

}  // namespace tentacl::cpu::TENTACL_ISA::math
