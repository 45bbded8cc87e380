#include "cpu/kernels/interpreter.h"

#include <algorithm>
#include <bit>
#include <climits>

#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/loops.h"

namespace tentacl::cpu::TENTACL_ISA {

Interpreter::Interpreter(const Program& program) {
  const auto& code = program.code;
  std::vector<int> last_use(code.size());
  for (size_t i = 0; i < code.size(); ++i) {
    for (const int arg : code[i].args) last_use[arg] = i;
  }
  std::vector<int> places(code.size(), INT_MAX), spare;
  const auto is_constant = [&](int value) { return code[value].op == Op::Constant; };
  // A constant gets a register only once a step has to read it from memory.
  const auto pass = [&](int value) {
    if (places[value] == INT_MAX) {
      places[value] = registers_++;
      constants_.push_back({places[value], size_of(code[value].dtype), code[value].bits});
    }
    steps_.back().args[steps_.back().arg_count++] = places[value];
  };
  int inputs = 0, previous = -1;
  for (int i = 0; i < int(code.size()); ++i) {
    const Instruction& instruction = code[i];
    const std::vector<int>& args = instruction.args;
    if (instruction.op == Op::Input) places[i] = ~inputs++;
    if (args.empty()) continue;
    const bool links = can_link(instruction);
    const bool continues = links && std::ranges::count(args, previous) == 1 &&
                           last_use[previous] == i && !steps_.back().links.empty() &&
                           steps_.back().arg_count < kMaxArgs;
    if (!continues) steps_.push_back({loop_for(instruction, code[args[0]].dtype)});
    Step& step = steps_.back();
    if (links) {
      const bool binary = args.size() == 2;
      const bool reversed = binary && (continues ? args[1] == previous : is_constant(args[0]));
      step.links.push_back({instruction.op, reversed});
      if (!continues) pass(args[reversed]);
      if (binary && is_constant(args[!reversed])) {
        step.links.back().constant = std::bit_cast<float>(uint32_t(code[args[!reversed]].bits));
      } else if (binary) {
        pass(args[!reversed]);
      }
      if (continues || step.links.back().constant) step.loop = nullptr;
    } else {
      for (const int arg : args) pass(arg);
    }
    if (spare.empty()) spare.push_back(registers_++);
    step.result = places[i] = spare.back();
    spare.pop_back();
    for (const int arg : args) {
      if (last_use[arg] != i || code[arg].args.empty()) continue;
      spare.push_back(places[arg]);
      last_use[arg] = 0;  // In x * x it is freed once.
    }
    previous = i;
  }
  if (code.back().args.empty()) {
    steps_.push_back({loop_for({Op::Bitcast, program.dtype()}, program.dtype())});
    pass(code.size() - 1);
  }
}

void Interpreter::begin(std::byte* scratch, int64_t count) const {
  for (const Constant& constant : constants_) {
    copy_block(constant.size, {scratch + constant.place * kTileBytes, 0, 1}, {&constant.bits, 0, 0},
               1, count);
  }
}

}  // namespace tentacl::cpu::TENTACL_ISA
