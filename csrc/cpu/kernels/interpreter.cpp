#include "cpu/kernels/interpreter.h"

#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/casts.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/vector_math.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// Makes a Loop of a function of one, two or three vectors.
template <class T, class Function>
Loop loop_of(Function) {
  return [](void* result, const void* const* args, int64_t count) {
    using V = Vec<T>;
    constexpr int kArity = std::is_invocable_v<Function, V>      ? 1
                           : std::is_invocable_v<Function, V, V> ? 2
                                                                 : 3;
    [&]<int... I>(std::integer_sequence<int, I...>) TENTACL_LAMBDA {
      const T* const from[] = {static_cast<const T*>(args[I])...};
      for_each_vector<kLanes<T>>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
        store(static_cast<T*>(result) + i, Function()(load(from[I] + i, lanes)...), lanes);
      });
    }(std::make_integer_sequence<int, kArity>());
  };
}

template <class T>
Loop arithmetic_loop(Op op) {
  using V = Vec<T>;
  // clang-format off
  switch (op) {
    case Op::Input: return loop_of<T>([](V x) { return x; });
    case Op::Add: return loop_of<T>([](V a, V b) { return a + b; });
    case Op::Subtract: return loop_of<T>([](V a, V b) { return a - b; });
    case Op::Multiply: return loop_of<T>([](V a, V b) { return a * b; });
    case Op::Maximum: return loop_of<T>([](V a, V b) { return maximum(a, b); });
    case Op::Minimum: return loop_of<T>([](V a, V b) { return minimum(a, b); });
    case Op::Abs: return loop_of<T>([](V x) { return math::abs(x); });
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    switch (op) {
      case Op::Divide: return loop_of<T>([](V a, V b) { return a / b; });
      case Op::IfNegative: return loop_of<T>([](V x, V a, V b) { return x < 0 ? a : b; });
      case Op::Sqrt: return loop_of<T>([](V x) { return math::sqrt(x); });
      case Op::Exp: return loop_of<T>([](V x) { return math::exp(x); });
      case Op::Log: return loop_of<T>([](V x) { return math::log(x); });
      case Op::Tanh: return loop_of<T>([](V x) { return math::tanh(x); });
      case Op::Erf: return loop_of<T>([](V x) { return math::erf(x); });
      default: break;
    }
  }
  // clang-format on
  fail(ErrorKind::Unsupported, "the CPU has no loop for step ", int(op));
}

// Op::Input stands for a plain copy.
Loop loop_for(Op op, DType dtype) {
  if (dtype == DType::Float16) dtype = DType::UInt16;
  return with_number_type(dtype, [&]<class T>(T) { return arithmetic_loop<T>(op); });
}

uint64_t constant_bits(const Instruction& constant) {
  uint64_t bits = 0;
  const void* value = &constant.constant;
  cast_loop(DType::Float64, constant.dtype)(&bits, &value, 1);
  return bits;
}

}  // namespace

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
      constants_.push_back({places[i], size_of(instruction.dtype), constant_bits(instruction)});
    } else {
      if (spare.empty()) spare.push_back(registers_++);
      places.push_back(spare.back());
      spare.pop_back();
      const Loop loop = instruction.op == Op::Cast
                            ? cast_loop(code[instruction.args[0]].dtype, instruction.dtype)
                            : loop_for(instruction.op, instruction.dtype);
      Step step{loop, places[i], 0, {}};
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
    steps_.push_back({loop_for(Op::Input, code.back().dtype), 0, 1, {places.back()}});
  }
}

void Interpreter::begin(std::byte* scratch, int64_t count) const {
  for (const Constant& constant : constants_) {
    copy_block(constant.size, {scratch + constant.place * kTileBytes, 0, 1}, {&constant.bits, 0, 0},
               1, count);
  }
}

}  // namespace tentacl::cpu::TENTACL_ISA
