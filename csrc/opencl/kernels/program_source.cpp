#include "opencl/kernels/program_source.h"

#include "core/error.h"

namespace tentacl::opencl {
namespace {

// In patterns, $0, $1 and $2 are the arguments, $T is the result's type, and $U an unsigned type to
// compute it in, since signed overflow is undefined.
const char* cast_pattern(DType from, DType to) {
  if (from == DType::Float16) return "half_to_float($0)";
  if (to == DType::Float16)
    return from == DType::Float64 ? "double_to_half($0)" : "float_to_half($0)";
  if (from == DType::Bool || to == DType::Bool) return "$0 != 0";
  // convert_..._sat should give 0 for NaN by itself, but not every driver does.
  return is_float(from) && !is_float(to) ? "isnan($0) ? 0 : convert_$T_sat($0)" : "($T)$0";
}

const char* pattern(Op op, bool floats) {
  // clang-format off
  switch (op) {
    case Op::Add: return floats ? "$0 + $1" : "($U)$0 + ($U)$1";
    case Op::Subtract: return floats ? "$0 - $1" : "($U)$0 - ($U)$1";
    case Op::Multiply: return floats ? "$0 * $1" : "($U)$0 * ($U)$1";
    case Op::Maximum: return "MAXIMUM($0, $1)";
    case Op::Minimum: return "MINIMUM($0, $1)";
    case Op::Abs: return floats ? "fabs($0)" : "$0 < 0 ? -($U)$0 : ($U)$0";
    case Op::Divide: return "$0 / $1";
    case Op::IfNegative: return "$0 < 0 ? $1 : $2";
    case Op::Sqrt: return "sqrt($0)";
    case Op::Exp: return "exp($0)";
    case Op::Log: return "log($0)";
    case Op::Tanh: return "tanh($0)";
    case Op::Erf: return "erf($0)";
    case Op::Input: case Op::Constant: case Op::Cast: break;
  }
  // clang-format on
  return nullptr;
}

std::string expand(const char* pattern, const Instruction& instruction) {
  std::string result;
  for (const char* c = pattern; *c; ++c) {
    if (*c != '$') {
      result += *c;
    } else if (*++c == 'T') {
      result += type_name(instruction.dtype);
    } else if (*c == 'U') {
      result += size_of(instruction.dtype) == 8 ? "ulong" : "uint";
    } else {
      result += text("v", instruction.args[*c - '0']);
    }
  }
  return result;
}

template <class T>
std::string low_bytes(T value, size_t size = sizeof(T)) {
  return {reinterpret_cast<const char*>(&value), size};
}

std::string constant_bytes(const Instruction& constant) {
  if (constant.dtype == DType::Float64) return low_bytes(constant.constant);
  if (constant.dtype == DType::Float32) return low_bytes(float(constant.constant));
  return low_bytes(int64_t(constant.constant), size_of(constant.dtype));
}

}  // namespace

const char* type_name(DType dtype) {
  constexpr const char* kNames[kDTypeCount] = {"uchar",  "char",   "uchar", "short",
                                               "ushort", "int",    "uint",  "long",
                                               "ulong",  "ushort", "float", "double"};
  return kNames[int(dtype)];
}

ProgramSource::ProgramSource(const Program& program) {
  std::string inputs, parameters, names, body;
  for (size_t i = 0; i < program.code.size(); ++i) {
    const Instruction& step = program.code[i];
    const std::string variable = text(type_name(step.dtype), " v", i);
    if (step.op == Op::Input) {
      inputs += ", " + variable;
    } else if (step.op == Op::Constant) {
      parameters += ", " + variable;
      names += text(", v", i);
      constants.push_back(constant_bytes(step));
    } else {
      const char* formula = step.op == Op::Cast
                                ? cast_pattern(program.code[step.args[0]].dtype, step.dtype)
                                : pattern(step.op, is_float(step.dtype));
      body += text("  const ", variable, " = ", expand(formula, step), ";\n");
    }
  }
  // The unused first parameter lets every other one begin with its comma.
  code = text("#define CONSTANT_PARAMETERS ", parameters, "\n#define CONSTANTS ", names,
              "\nINLINE ", type_name(program.code.back().dtype), " compute(int unused", inputs,
              parameters, ") {\n", body, "  return v", program.code.size() - 1, ";\n}\n");
}

}  // namespace tentacl::opencl
