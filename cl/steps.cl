// The scalar steps that OpenCL C lacks, or allows to be inexact.

// Unlike fmax and fmin, these keep NaN.
#define MAXIMUM(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define MINIMUM(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))

INLINE float half_to_float(ushort bits) { return vload_half(0, (const half*)&bits); }

INLINE ushort float_to_half(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}

// A kernel with HALVES loads and stores float16, and computes in float32.
#if HALVES
#define WIDENED half_to_float
#define NARROWED float_to_half
#else
#define WIDENED
#define NARROWED
#endif

#if HAS_FLOAT64
// Rounds toward zero and marks an inexact result in the last bit, so that rounding again gives what
// one rounding would. Drivers' own conversions often round twice.
INLINE ushort double_to_half(double x) {
  const float nearest = (float)x;
  const uint bits = as_uint(nearest) - (fabs((double)nearest) > fabs(x));
  return float_to_half(as_float(bits | ((double)nearest != x)));
}
#endif

// Ties go to even, and NaN stays NaN.
INLINE ushort float_to_bfloat(float x) {
  const uint bits = as_uint(x);
  return (isnan(x) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// A driver's division and square root may be 3 ULP off. An exact residual corrects them, except at
// the ends of the range, where it is not finite or would underflow.
INLINE float exact_quotient(float a, float b) {
  const float q = a / b, better = q + fma(-q, b, a) / b;
  return isfinite(better) && q != 0 && fabs(a) > 0x1p-100f ? better : q;
}

INLINE float exact_root(float x) {
  const float s = sqrt(x), better = s + fma(-s, s, x) / (s + s);
  return isfinite(better) && x > 0x1p-100f ? better : s;
}

INLINE float2 complex_product(float2 a, float2 b) {
  return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

#define DEFINE_POWER(type)                                                            \
  INLINE type power_##type(type base, type exponent) {                                \
    type result = 1;                                                                  \
    for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1; \
    return result;                                                                    \
  }
DEFINE_POWER(uint)
#if HAS_INT64
DEFINE_POWER(ulong)
#endif

// The rows of a Requantize table; see csrc/ops/primitives.h. `sum` includes the bias.
enum { BIAS_ROW, MULTIPLIER_ROW, LOW_ROW, HIGH_ROW, ZERO_POINT_ROW, PADDING_ROW, EXCESS_ROW };

INLINE uchar requantize(uint sum, global const uint* column, index_t stride) {
  const float steps = ((float)(int)sum + as_float(column[EXCESS_ROW * stride])) *
                      as_float(column[MULTIPLIER_ROW * stride]);
  const float bounded =
      clamp(steps, as_float(column[LOW_ROW * stride]), as_float(column[HIGH_ROW * stride]));
  return (int)rint(bounded) + column[ZERO_POINT_ROW * stride];
}
