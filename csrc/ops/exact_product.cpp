#include "ops/exact_product.h"

#include <bit>

namespace tentacl {
namespace {

struct Division {
  Value quotient, remainder;
};

Division divide(Value x, int divisor, bool is_short = false) {
  if (std::has_single_bit(unsigned(divisor)))
    return {x >> std::countr_zero(unsigned(divisor)), x & (divisor - 1)};
  // Below 2^16, this multiplication gives the quotient by 255 exactly, and much sooner.
  const Value whole = is_short && divisor == 255 ? x * 0x8081 >> 23 : quotient(x, divisor);
  return {whole, x - whole * divisor};
}

// Whether a magnitude goes up.
Value rounds_up(const Division& division, int divisor, Rounding rounding) {
  const Value twice = division.remainder + division.remainder;
  return rounding == Rounding::HalfAway ? twice >= divisor
                                        : twice + (division.quotient & 1) > divisor;
}

}  // namespace

// It works on magnitudes, which fit an unsigned type of twice the width; for 64 bits, two of them.
Value exact_product(Value a, Value b, int divisor, Rounding rounding, bool saturate, DType result) {
  const int size = size_of(a.dtype());
  const bool has_sign = is_signed(a.dtype());
  const DType wide = integer_dtype(std::min(2 * size, 8), has_sign);
  if (divisor == 1 && size < 8) return saturated(a.cast(wide) * b.cast(wide), result);

  const DType magnitude = integer_dtype(size > 2 ? 8 : 4, false);
  const auto size_of_value = [&](Value x) {
    return (has_sign ? absolute(x).bitcast(integer_dtype(size, false)) : x).cast(magnitude);
  };
  const Value x = size_of_value(a), y = size_of_value(b), product = x * y;
  Division division{product, product};
  std::optional<Value> overflows;
  if (size < 8) {
    division = divide(product, divisor, size == 1);
  } else {  // Long division, 32 bits at a time.
    const Division top = divide(x.apply(Op::MultiplyHigh, {y}), divisor);
    const Division middle = divide(top.remainder << 32 | product >> 32, divisor);
    division = divide(middle.remainder << 32 | (product & 0xffffffff), divisor);
    division.quotient = middle.quotient << 32 | division.quotient;
    overflows = not_equal(top.quotient, 0);
  }
  Value value = division.quotient;
  if (rounding != Rounding::Zero) {
    const Value step = rounds_up(division, divisor, rounding).cast(magnitude);
    value = value.apply(saturate ? Op::AddSaturate : Op::Add, {step});
  }
  const Value negative = (a ^ b) < 0;
  if (saturate) {
    const uint64_t most = max_bits(magnitude);
    Value limit = value.like_bits(std::min(max_bits(result), most));
    if (has_sign)
      limit = select(negative, value.like_bits(std::min(-min_bits(result), most)), limit);
    value = minimum(value, limit);
    if (overflows) value = select(*overflows, limit, value);
  }
  return (has_sign ? select(negative, -value, value) : value).cast(result);
}

}  // namespace tentacl
