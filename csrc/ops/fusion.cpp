#include "ops/fusion.h"

#include <algorithm>

#include "ops/pointwise.h"

namespace tentacl {
int Chain::append(Instruction instruction) {
  program_.code.push_back(std::move(instruction));
  return int(program_.code.size()) - 1;
}

int Chain::input(DType dtype) { return append({Op::Input, dtype, {}}); }

int Chain::constant(DType dtype, uint64_t bits) {
  if (!is_half(dtype) && !is_complex(dtype)) return append({Op::Constant, dtype, {}, bits});
  return append(
      {Op::Bitcast, dtype, {constant(is_half(dtype) ? DType::UInt16 : DType::UInt64, bits)}});
}

int Chain::add(const Definition& member, const std::vector<int>& operands) {
  return result_ = program_.splice(member.program.value(), operands);
}

Program Chain::whole() const {
  Program program = program_;
  program.end_in(result_);
  return program;
}

int Chain::input_count() const {
  return std::count_if(program_.code.begin(), program_.code.end(),
                       [](const Instruction& step) { return step.op == Op::Input; });
}

Definition Chain::define(std::vector<TensorInfo> src) const {
  Definition op;
  op.src = std::move(src);
  define_program(op, whole());
  op.flops = double(op.dst[0].size()) * (program_.code.size() - op.src.size());
  return op;
}

std::optional<Program> Chain::activation() const {
  const Program whole = this->whole();
  const DType dtype = whole.dtype();
  const int inputs = input_count();
  const auto is_like_result = [&](int i) { return whole.code[i].dtype == dtype; };
  if (inputs > 2 || !is_like_result(0) || !is_like_result(inputs - 1)) return std::nullopt;
  if (inputs == 1) return whole;

  // The sum becomes the input, and nothing else may read its terms.
  Program rest = Program::identity(dtype);
  std::vector<int> positions{-1, -1};
  for (size_t i = 2; i < whole.code.size(); ++i) {
    Instruction step = whole.code[i];
    if (step.op == Op::Add && std::ranges::is_permutation(step.args, std::array{0, 1})) {
      positions.push_back(0);
      continue;
    }
    for (int& arg : step.args) {
      if ((arg = positions[arg]) < 0) return std::nullopt;
    }
    positions.push_back(rest.code.size());
    rest.code.push_back(std::move(step));
  }
  rest.end_in(positions.back());
  return rest;
}

Definition Chain::after(Definition product, const std::optional<TensorInfo>& residual) const {
  const TensorInfo sums = product.dst[0];
  const size_t factors = product.src.size();
  if (residual) {
    product.src.push_back(*residual);
    product.dst[0] = {broadcast_operands({sums, *residual}), sums.dtype};
  }
  product.lower = [=, activation = *activation(), lower = product.lower_with_epilogue](
                      Recipe& recipe, const Operands& src, const Operands& dst) {
    const Operands own(src.begin(), src.begin() + factors);
    if (dst[0].shape() == sums.shape) {
      if (residual) recipe.copy(src.back(), dst[0]);
      return lower(recipe, own, dst[0], activation, residual.has_value());
    }
    // The residual is the larger, and the product is broadcast to it.
    const Operand alone = recipe.temporary({sums.shape, activation.dtype()});
    lower(recipe, own, alone, Program::identity(alone.dtype()), false);
    recipe.copy(src.back(), dst[0]);
    accumulate(recipe, alone, activation, dst[0]);
  };
  return product;
}

Definition compose(Definition first, Definition second, const Dims& order) {
  Definition op;
  op.src = first.src;
  op.src.insert(op.src.end(), second.src.begin() + 1, second.src.end());
  op.dst = second.dst;
  op.flops = first.flops + second.flops;
  op.sequential_steps = 2;
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    const auto middle = src.begin() + first.src.size();
    Operands rest{recipe.temporary(order.empty() ? first.dst[0] : first.dst[0].packed(order))};
    rest.insert(rest.end(), middle, src.end());
    recipe.as_block([&] {
      first.lower(recipe, {src.begin(), middle}, {rest[0]});
      second.lower(recipe, rest, dst);
    });
  };
  return op;
}

}  // namespace tentacl
