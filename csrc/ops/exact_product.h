#pragma once

#include "ops/value.h"

namespace tentacl {

enum class Rounding { HalfEven, HalfAway, Zero };

// a * b / divisor for integers of one dtype, formed exactly, rounded, and then wrapped or saturated
// to `result`. The divisor is below 2^16.
Value exact_product(Value a, Value b, int divisor, Rounding rounding, bool saturate, DType result);

}  // namespace tentacl
