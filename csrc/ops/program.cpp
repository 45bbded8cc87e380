#include "ops/program.h"

#include <bit>
#include <cmath>

#include "ops/value.h"

namespace tentacl {

Program Program::copy(DType from, DType to) {
  return program_of({from}, [&](const Values& in) { return in[0].cast(to); });
}

std::optional<std::array<double, 2>> Program::as_clamp() const {
  std::array<double, 2> bounds{-INFINITY, INFINITY};
  size_t next = 1;
  int value = 0;
  for (const Op op : {Op::Maximum, Op::Minimum}) {
    if (next + 1 < code.size() && is_float(dtype()) && code[next].op == Op::Constant &&
        code[next + 1].op == op && code[next + 1].args == std::vector{value, int(next)}) {
      const uint64_t bits = code[next].bits;
      bounds[op == Op::Minimum] = dtype() == DType::Float64 ? std::bit_cast<double>(bits)
                                                            : std::bit_cast<float>(uint32_t(bits));
      value = int(next + 1);
      next += 2;
    }
  }
  if (next != code.size() || std::isnan(bounds[0]) || std::isnan(bounds[1])) return std::nullopt;
  return bounds;
}

}  // namespace tentacl
