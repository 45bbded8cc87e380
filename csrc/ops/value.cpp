#include "ops/value.h"

#include <algorithm>
#include <bit>

#include "ops/promotion.h"

namespace tentacl {

Value Value::emit(Program& program, Instruction instruction) {
  program.code.push_back(std::move(instruction));
  return {&program, int(program.code.size()) - 1};
}

Value Value::input(Program& program, DType dtype) { return emit(program, {Op::Input, dtype, {}}); }

Value Value::constant(Program& program, DType dtype, double value) {
  if (is_half(dtype) || is_complex(dtype))
    return constant(program, DType::Float32, value).cast(dtype);
  const uint64_t bits = dtype == DType::Float64   ? std::bit_cast<uint64_t>(value)
                        : dtype == DType::Float32 ? std::bit_cast<uint32_t>(float(value))
                                                  : uint64_t(int64_t(value));
  return emit(program, {Op::Constant, dtype, {}, bits});
}

Value Value::like_bits(uint64_t bits) const {
  return emit(*program_, {Op::Constant, dtype(), {}, bits});
}

Value Value::cast(DType target) const {
  if (target == dtype()) return *this;
  // The unusual dtypes meet all others through float32. Only float64 narrows to float16 directly,
  // because two roundings could differ from one.
  const auto unusual = [](DType dtype) { return is_half(dtype) || is_complex(dtype); };
  const bool direct = dtype() == DType::Float32 || target == DType::Float32 ||
                      (dtype() == DType::Float64 && target == DType::Float16);
  if (!direct && (unusual(dtype()) || unusual(target))) return cast(DType::Float32).cast(target);
  return apply(Op::Cast, {}, target);
}

Value Value::bitcast(DType target) const {
  return target == dtype() ? *this : apply(Op::Bitcast, {}, target);
}

Value Value::widened() const { return cast(arithmetic_dtype(dtype())); }

Value Value::apply(Op op, const std::vector<Term>& others, std::optional<DType> result) const {
  Instruction instruction{op, result.value_or(dtype()), {index_}};
  for (const Term& other : others) instruction.args.push_back(other.like(*this).index_);
  return emit(*program_, std::move(instruction));
}

Value Value::through(const Program& function) const {
  return {program_, program_->splice(function, {index_})};
}

void Value::finish() const { program_->end_in(index_); }

Program program_of(const std::vector<DType>& inputs, const Formula& formula) {
  Program program;
  Values values;
  for (const DType dtype : inputs) values.push_back(Value::input(program, dtype));
  formula(values).finish();
  return program;
}

Value saturated(Value x, DType target) {
  if (int64_t(min_bits(target)) > int64_t(min_bits(x.dtype()))) {
    x = maximum(x, x.like_bits(min_bits(target)));
  }
  if (max_bits(target) < max_bits(x.dtype())) x = minimum(x, x.like_bits(max_bits(target)));
  return x.cast(target);
}

}  // namespace tentacl
