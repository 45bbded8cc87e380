#include "ops/program.h"

#include <bit>
#include <cmath>

#include "ops/value.h"

namespace tentacl {

Program Program::copy(DType from, DType to) {
  return program_of({from}, [&](const Values& in) { return in[0].cast(to); });
}

int Program::splice(const Program& other, const std::vector<int>& inputs) {
  std::vector<int> positions;
  auto input = inputs.begin();
  for (Instruction step : other.code) {
    for (int& arg : step.args) arg = positions[arg];
    positions.push_back(step.op == Op::Input ? *input++ : int(code.size()));
    if (step.op != Op::Input) code.push_back(std::move(step));
  }
  return positions.back();
}

void Program::end_in(int position) {
  if (position + 1 != int(code.size()))
    code.push_back({Op::Bitcast, code[position].dtype, {position}});
}

std::optional<std::array<double, 2>> Program::as_clamp() const {
  std::array<double, 2> bounds{-INFINITY, INFINITY};
  int value = 0;
  for (size_t i = 1; i < code.size(); ++i) {
    const Instruction& step = code[i];
    if (step.op == Op::Constant) continue;
    // A lower bound comes first, if there is one, and an upper bound last.
    const bool upper = step.op == Op::Minimum;
    const bool in_turn = upper ? bounds[1] == INFINITY : step.op == Op::Maximum && value == 0;
    if (!in_turn || !is_float(dtype()) || step.args[0] != value ||
        code[step.args[1]].op != Op::Constant)
      return std::nullopt;
    const uint64_t bits = code[step.args[1]].bits;
    bounds[upper] = dtype() == DType::Float64 ? std::bit_cast<double>(bits)
                                              : std::bit_cast<float>(uint32_t(bits));
    value = int(i);
  }
  if (value + 1 != int(code.size()) || std::isnan(bounds[0]) || std::isnan(bounds[1]))
    return std::nullopt;
  return bounds;
}

}  // namespace tentacl
