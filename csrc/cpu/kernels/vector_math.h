// Elementary functions on vectors. The float32 polynomials come from scripts/fit_polynomials.py;
// the others are Taylor series. The rarer float64 functions go lane by lane through the C library.
#pragma once

#include <array>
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
template <class V>
TENTACL_INLINE V with_sign_of(V magnitude, V sign) {
  using Bits = decltype(sign < sign);
  return V(Bits(magnitude) | (Bits(sign) & Bits(-V{})));
}

// Beyond this size floats have no fraction, so adding it rounds one away.
template <class V>
TENTACL_INLINE V round(V x) {
  constexpr Element<V> kWhole = sizeof(Element<V>) == 4 ? 0x1p23 : 0x1p52;
  const V size = abs(x);
  return with_sign_of(size < kWhole ? size + kWhole - kWhole : size, x);
}

template <class V>
TENTACL_INLINE V floor(V x) {
  const V nearest = round(x);
  return nearest > x ? nearest - 1 : nearest;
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
  if constexpr (std::is_same_v<V, Doubles>) return vsqrtq_f64(x);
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
  return ((x > 0) & (x < INFINITY)) ? y : special;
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

// The normal distribution's tail as one exponential. Its error is small only in absolute terms,
// which is all that an activation needs.
TENTACL_INLINE Floats gelu(Floats x) {
  const Floats a = abs(x);
  const Floats tail =
      a < 6.0f
          ? 0.5f * exp(a * polynomial(a, -0.7978898f, -0.31824902f, -0.03656555f, 0.0051830397f,
                                      -0.00033233972f, -2.5081046e-05f, 4.4828553e-06f))
          : 0.0f;
  return x * (x < 0 ? tail : 1.0f - tail);
}

// The sum over i of x^i / divisor(i), for i below N.
template <int N, class V, class Divisor>
TENTACL_INLINE V series(V x, Divisor) {
  V sum{};
  unroll<N>([&](auto i) TENTACL_LAMBDA {
    constexpr Element<V> kTerm = 1.0 / Divisor()(N - 1 - i);
    sum = i == 0 ? splat(kTerm) : fma(sum, x, splat(kTerm));
  });
  return sum;
}

constexpr double factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }

using Longs = Vec<int64_t>;
inline constexpr double kWideLn2High = 0x1.62e42feep-1, kWideLn2Low = 0x1.a39ef35793c76p-33;
inline constexpr double kWideRounder = 0x1.8p52;

// As for float32. Fewer terms serve where the result is narrowed.
template <int kTerms = 14>
TENTACL_INLINE Doubles exp(Doubles x) {
  x = clamp(x, splat(-746.0), splat(710.0));
  const Doubles shifted = fma(x, splat(M_LOG2E), splat(kWideRounder)), n = shifted - kWideRounder;
  const Doubles r = fma(n, splat(-kWideLn2Low), fma(n, splat(-kWideLn2High), x));
  const Doubles y = series<kTerms>(r, [](int i) { return factorial(i); });
#if defined(__AVX512F__)
  return _mm512_maskz_scalef_pd(-1, y, n);
#else
  const Longs power = Longs(shifted) - bits_as<int64_t>(kWideRounder), half = power >> 1;
  return y * Doubles((half + 1023) << 52) * Doubles((power - half + 1023) << 52);
#endif
}

// For normal, positive x: log(x / 2^shift). log(m) = 2 atanh(s), with s = (m - 1) / (m + 1).
template <int kTerms>
TENTACL_INLINE Doubles normal_log(Doubles x, Longs shift = Longs{}) {
  const Longs exponent = (Longs(x) - bits_as<int64_t>(M_SQRT1_2)) >> 52;
  const Doubles m = Doubles(Longs(x) - (exponent << 52)), s = (m - 1) / (m + 1);
  const Doubles e = Doubles(exponent - shift + bits_as<int64_t>(kWideRounder)) - kWideRounder;
  const Doubles tail =
      fma(s * s * s, series<kTerms>(s * s, [](int i) { return i + 1.5; }), e * kWideLn2Low);
  return fma(e, splat(kWideLn2High), s + s + tail);
}

TENTACL_INLINE Doubles log(Doubles x) {
  const Longs tiny = x < 0x1p-1022;
  const Doubles special = x == 0 ? splat<double>(-INFINITY) : x < 0 ? splat<double>(NAN) : x;
  return ((x > 0) & (x < double(INFINITY))) ? normal_log<10>(tiny ? x * 0x1p52 : x, tiny & 52)
                                            : special;
}

template <class V>
TENTACL_INLINE V expm1(V x) {
  constexpr int kTerms = sizeof(Element<V>) == 4 ? 8 : 15;
  return abs(x) < Element<V>(0.5) ? x * series<kTerms>(
                                            x, [](int i) { return factorial(i + 1); })
                                  : exp(x) - 1;
}

// Applies a function of two float64 vectors to float32 ones.
template <class Function>
TENTACL_INLINE Floats in_double(Floats a, Floats b, const Function& function) {
  using Wide = Vec<double, kLanes<float>>;
  using Halves = std::array<Doubles, 2>;
  const auto x = bits_as<Halves>(__builtin_convertvector(a, Wide)),
             y = bits_as<Halves>(__builtin_convertvector(b, Wide));
  return __builtin_convertvector(bits_as<Wide>(Halves{function(x[0], y[0]), function(x[1], y[1])}),
                                 Floats);
}

template <class V, class Function>
[[gnu::noinline]] V each_lane_pair(V a, V b, const Function& function) {
  for (int i = 0; i < kLanesOf<V>; ++i) a[i] = function(a[i], b[i]);
  return a;
}

// sin(x + turn pi / 2). x = n pi / 2 + r is reduced in float64, which serves up to 2^20 quadrants.
template <int kTurn>
TENTACL_INLINE Floats sine(Floats x) {
  constexpr double kHalfPiHigh = 0x1.921fb544p0, kHalfPiLow = 0x1.0b4611a626331p-34;
  const Floats shifted = fma(x, splat(float(M_2_PI)), splat(kRounder));
  const Floats r = in_double(x, shifted - kRounder, [](Doubles wide, Doubles n) TENTACL_LAMBDA {
    return fma(n, splat(-kHalfPiLow), fma(n, splat(-kHalfPiHigh), wide));
  });
  const Floats z = -r * r;
  const Floats odd =
      with_sign_of(abs(fma(r * z, series<4>(z, [](int i) { return factorial(2 * i + 3); }), r)), r);
  const Floats even = series<6>(z, [](int i) { return factorial(2 * i); });
  const Ints quadrant = Ints(shifted) + kTurn;
  const Floats y = Floats(Ints((quadrant & 1) != 0 ? even : odd) ^ (quadrant & 2) << 30);
  constexpr float kLimit = 1e6f;
  if (!any(abs(x) > kLimit)) return y;
  return each_lane_pair(x, y, [](double lane, float near) {
    return std::abs(lane) > kLimit ? float(kTurn ? std::cos(lane) : std::sin(lane)) : near;
  });
}

template <int kTurn>
Doubles sine(Doubles x) {
  return each_lane(x, [](double lane) { return kTurn ? std::cos(lane) : std::sin(lane); });
}

TENTACL_INLINE Floats pow(Floats x, Floats y) {
  const Floats usual = in_double(
      abs(x), y, [](Doubles a, Doubles b) TENTACL_LAMBDA { return exp<8>(b * normal_log<5>(a)); });
  if (!any(~((x > 0) & (x < INFINITY) & (abs(y) < INFINITY)))) return usual;
  const Floats extreme = (x == 0) == (y < 0) ? splat(INFINITY) : 0.0f;
  const Floats size = ((x != x) | (y != y))               ? splat(NAN)
                      : ((x == 0) | (abs(x) == INFINITY)) ? extreme
                                                          : usual;
  const Ints whole = round(y) == y, odd = whole & (round(y * 0.5f) != y * 0.5f);
  const Floats result = (x < 0) & (x > -INFINITY) & ~whole ? splat(NAN)
                        : odd                              ? with_sign_of(size, x)
                                                           : size;
  return (y == 0) | (x == 1) | ((x == -1) & (abs(y) == INFINITY)) ? splat(1.0f) : result;
}

inline Doubles pow(Doubles x, Doubles y) {
  return each_lane_pair(x, y, [](double a, double b) { return std::pow(a, b); });
}

// In float64 the remainder is exact while the quotient has at most 28 bits.
template <class V>
TENTACL_INLINE V fmod(V x, V y) {
  if constexpr (std::is_same_v<V, Floats>) {
    if (!any(~((abs(x) < abs(y) * 0x1p28f) & (abs(y) < 0x1p99f)))) {
      return with_sign_of(
          in_double(abs(x), abs(y),
                    [](Doubles a, Doubles b) TENTACL_LAMBDA { return a - floor(a / b) * b; }),
          x);
    }
  }
  return each_lane_pair(x, y, [](auto a, auto b) { return std::fmod(a, b); });
}

inline Doubles gelu(Doubles x) {
  return each_lane(x, [](double lane) { return lane / 2 * std::erfc(-lane * M_SQRT1_2); });
}
inline Doubles tanh(Doubles x) {
  return each_lane(x, [](double lane) { return std::tanh(lane); });
}
inline Doubles erf(Doubles x) {
  return each_lane(x, [](double lane) { return std::erf(lane); });
}

}  // namespace tentacl::cpu::TENTACL_ISA::math
