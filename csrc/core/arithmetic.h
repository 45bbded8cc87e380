#pragma once

#include <cstdint>

#include "core/error.h"

namespace tentacl {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// The size of the fewest, most even pieces of at most `limit` that cover `total`, in whole `unit`s.
constexpr int64_t even_piece(int64_t total, int64_t limit, int64_t unit = 1) {
  return round_up(ceil_div(total, ceil_div(total, limit)), unit);
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product;
  require(!__builtin_mul_overflow(a, b, &product), "the size does not fit in 63 bits");
  return product;
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum;
  require(!__builtin_add_overflow(a, b, &sum), "the size does not fit in 63 bits");
  return sum;
}

}  // namespace tentacl
