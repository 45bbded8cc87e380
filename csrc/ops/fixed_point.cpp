// The method is gemmlowp's: a Taylor series within a quarter, constant factors for the bits above
// it, and three Newton steps for the reciprocal.
#include "ops/fixed_point.h"

#include <algorithm>
#include <cmath>

namespace tentacl {
namespace {

constexpr int kAlmostOne = 32767;

int saturate(int x) { return std::clamp(x, -32768, kAlmostOne); }
int constant(double value, int integer_bits = 0) {
  return std::lround(std::ldexp(value, 15 - integer_bits));
}
// Ties go up in a product, and away from zero in a halving.
int times(int a, int b) { return saturate((a * b + (1 << 14)) >> 15); }
int halved(int x, int count) { return std::lround(std::ldexp(x, -count)); }

// exp(-size)
int decay(int size, int integer_bits) {
  if (size == 0) return kAlmostOne;
  const int fraction_bits = 15 - integer_bits, quarter = 1 << (fraction_bits - 2);
  if (size > 32 << fraction_bits) return 0;
  const int quarters = (size - 1) / quarter;
  const int x = (quarters * quarter - size) * (1 << integer_bits) + constant(0.125);
  const int x2 = times(x, x), x3 = times(x2, x), x4 = times(x2, x2),
            centre = constant(std::exp(-0.125));
  const int rest = halved(times(halved(x4, 2) + x3, constant(1.0 / 3)) + x2, 1);
  int result = saturate(centre + times(centre, x + rest));
  for (int bit = 0; quarters >> bit; ++bit) {
    if (quarters >> bit & 1) result = times(result, constant(std::exp(-std::ldexp(0.25, bit))));
  }
  return result;
}

// 2 / (1 + x), with two integer bits.
int twice_reciprocal(int x) {
  const int half = halved(x + kAlmostOne, 1);
  int estimate = constant(48.0 / 17, 2) + times(half, constant(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step)
    estimate += 4 * times(estimate, constant(1, 2) - times(half, estimate));
  return estimate;
}

}  // namespace

int fixed_sigmoid(int x, int integer_bits) {
  const int positive = saturate(2 * twice_reciprocal(decay(std::abs(x), integer_bits)));
  return x == 0 ? constant(0.5) : x > 0 ? positive : kAlmostOne - positive;
}

int fixed_tanh(int x, int integer_bits) {
  const int positive =
      saturate(4 * (twice_reciprocal(decay(std::abs(x), integer_bits + 1)) - constant(1, 2)));
  return x == 0 ? 0 : x > 0 ? positive : -positive;
}

}  // namespace tentacl
