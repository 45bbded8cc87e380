#include "ops/program.h"

#include <cmath>

namespace tentacl {

Program Program::copy(DType from, DType to) {
  Program program;
  Value::input(program, from).cast(to);
  return program;
}

std::optional<std::array<double, 2>> Program::as_clamp() const {
  std::array<double, 2> bounds{-INFINITY, INFINITY};
  size_t next = 1;
  int value = 0;
  for (const Op op : {Op::Maximum, Op::Minimum}) {
    if (next + 1 < code.size() && code[next].op == Op::Constant && code[next + 1].op == op &&
        code[next + 1].args == std::vector{value, int(next)}) {
      bounds[op == Op::Minimum] = code[next].constant;
      value = int(next + 1);
      next += 2;
    }
  }
  if (next != code.size() || std::isnan(bounds[0]) || std::isnan(bounds[1])) return std::nullopt;
  return bounds;
}

Value Value::emit(Program& program, Instruction instruction) {
  program.code.push_back(std::move(instruction));
  return {&program, int(program.code.size()) - 1};
}

Value Value::input(Program& program, DType dtype) { return emit(program, {Op::Input, dtype, {}}); }

Value Value::constant(Program& program, DType dtype, double value) {
  if (dtype == DType::Float16) return constant(program, DType::Float32, value).cast(dtype);
  return emit(program, {Op::Constant, dtype, {}, value});
}

Value Value::cast(DType target) const {
  if (target == dtype()) return *this;
  // float16 meets other types through float32, which loses nothing. Only float64 narrows directly,
  // because two roundings could differ from one.
  const bool narrows = target == DType::Float16 && dtype() != DType::Float64;
  if ((narrows || dtype() == DType::Float16) && target != DType::Float32 &&
      dtype() != DType::Float32) {
    return cast(DType::Float32).cast(target);
  }
  return emit(*program_, {Op::Cast, target, {index_}});
}

}  // namespace tentacl
