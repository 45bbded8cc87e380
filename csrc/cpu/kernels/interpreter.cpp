#include "cpu/kernels/interpreter.h"

#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/loops.h"

namespace tentacl::cpu::TENTACL_ISA {

Interpreter::Interpreter(const Program& program) {
  const auto& code = program.code;
  std::vector<size_t> last_use(code.size());
  for (size_t i = 0; i < code.size(); ++i) {
    for (const int arg : code[i].args) last_use[arg] = i;
  }
  std::vector<int> places, spare;
  int inputs = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    const Instruction& instruction = code[i];
    if (instruction.op == Op::Input) {
      places.push_back(~inputs++);
    } else if (instruction.op == Op::Constant) {
      places.push_back(registers_++);
      constants_.push_back({places[i], size_of(instruction.dtype), instruction.bits});
    } else {
      if (spare.empty()) spare.push_back(registers_++);
      places.push_back(spare.back());
      spare.pop_back();
      Step step{loop_for(instruction, code[instruction.args[0]].dtype), places[i], 0, {}};
      for (const int arg : instruction.args) {
        step.args[step.arg_count++] = places[arg];
        if (last_use[arg] != i || code[arg].args.empty()) continue;
        spare.push_back(places[arg]);
        last_use[arg] = 0;  // In x * x it is freed once.
      }
      steps_.push_back(step);
    }
  }
  if (code.back().args.empty()) {
    steps_.push_back(
        {loop_for({Op::Bitcast, program.dtype()}, program.dtype()), 0, 1, {places.back()}});
  }
}

void Interpreter::begin(std::byte* scratch, int64_t count) const {
  for (const Constant& constant : constants_) {
    copy_block(constant.size, {scratch + constant.place * kTileBytes, 0, 1}, {&constant.bits, 0, 0},
               1, count);
  }
}

}  // namespace tentacl::cpu::TENTACL_ISA
