#include "opencl/kernels/program_source.h"

#include "core/text.h"

namespace tentacl::opencl {
namespace {

// In patterns, $0 to $3 are the arguments, $T is the result's type, and $U an unsigned type to
// compute it in, since signed overflow is undefined.
const char* cast_pattern(DType from, DType to) {
  if (from == DType::Float16) return "half_to_float($0)";
  if (to == DType::Float16)
    return from == DType::Float64 ? "double_to_half($0)" : "float_to_half($0)";
  if (from == DType::BFloat16) return "as_float((uint)$0 << 16)";
  if (to == DType::BFloat16) return "float_to_bfloat($0)";
  if (from == DType::Complex64) return "as_float2($0).x";
  if (to == DType::Complex64) return "as_ulong((float2)($0, 0.0f))";
  if (from == DType::Bool || to == DType::Bool) return "$0 != 0";
  // convert_..._sat should give 0 for NaN by itself, but not every driver does.
  return is_float(from) && !is_float(to) ? "isnan($0) ? 0 : convert_$T_sat($0)" : "($T)$0";
}

const char* complex_pattern(Op op) {
  if (op == Op::Multiply) return "as_ulong(complex_product(as_float2($0), as_float2($1)))";
  return op == Op::Add ? "as_ulong(as_float2($0) + as_float2($1))"
                       : "as_ulong(as_float2($0) - as_float2($1))";
}

// `dtype` is that of the first argument.
const char* pattern(Op op, DType dtype) {
  if (is_complex(dtype) && op != Op::Bitcast) return complex_pattern(op);
  const bool floats = is_float(dtype), single = dtype == DType::Float32;
  // clang-format off
  switch (op) {
    case Op::Bitcast: return "as_$T($0)";
    case Op::Select: return "$0 ? $1 : $2";
    case Op::Equal: return "$0 == $1";
    case Op::NotEqual: return "$0 != $1";
    case Op::Less: return "$0 < $1";
    case Op::LessEqual: return "$0 <= $1";
    case Op::Add: return floats ? "$0 + $1" : "($U)$0 + ($U)$1";
    case Op::Subtract: return floats ? "$0 - $1" : "($U)$0 - ($U)$1";
    case Op::Multiply: return floats ? "$0 * $1" : "($U)$0 * ($U)$1";
    case Op::Maximum: return "MAXIMUM($0, $1)";
    case Op::Minimum: return "MINIMUM($0, $1)";
    case Op::Abs: return floats ? "fabs($0)" : "abs($0)";
    case Op::Power: return floats ? "pow($0, $1)" : "power_$U($0, $1)";
    case Op::And: return "$0 & $1";
    case Op::Or: return "$0 | $1";
    case Op::Xor: return "$0 ^ $1";
    case Op::ShiftLeft: return "($U)$1 < 8 * sizeof($T) ? ($U)$0 << $1 : 0";
    case Op::ShiftRight: return "($U)$1 < 8 * sizeof($T) ? $0 >> $1 : -($0 < 0)";
    case Op::AddSaturate: return "add_sat($0, $1)";
    case Op::SubtractSaturate: return "sub_sat($0, $1)";
    case Op::MultiplyHigh: return "mul_hi($0, $1)";
    case Op::FloorQuotient:
      return "$1 == 0 ? 0 : $1 == -1 ? -($U)$0 : ($U)($0 / $1 - ($0 % $1 != 0 && ($0 ^ $1) < 0))";
    case Op::Quotient:
      if (!is_signed(dtype)) return "$1 == 0 ? 0 : $0 / $1";
      return "$1 == 0 ? 0 : $1 == -1 ? -($U)$0 : ($U)($0 / $1)";
    case Op::Divide: return single ? "exact_quotient($0, $1)" : "$0 / $1";
    case Op::Fmod: return "fmod($0, $1)";
    case Op::IfNegative: return "$0 < 0 ? $1 : $2";
    case Op::Round: return "rint($0)";
    case Op::Floor: return "floor($0)";
    case Op::Ceil: return "ceil($0)";
    case Op::Sqrt: return single ? "exact_root($0)" : "sqrt($0)";
    case Op::Exp: return "exp($0)";
    case Op::Expm1: return "expm1($0)";
    case Op::Log: return "log($0)";
    case Op::Sin: return "sin($0)";
    case Op::Cos: return "cos($0)";
    case Op::Tanh: return "tanh($0)";
    case Op::HardSigmoid: return "MINIMUM(MAXIMUM($0 + 3, 0), 6) * (($T)1 / 6)";
    case Op::HardSwish: return "$0 * (MINIMUM(MAXIMUM($0 + 3, 0), 6) * (($T)1 / 6))";
    case Op::Gelu: return single ? "$0 / 2 * (1 + erf($0 * M_SQRT1_2_F))" : "$0 / 2 * erfc($0 * -M_SQRT1_2)";
    case Op::Erf: return "erf($0)";
    case Op::Dequantize: return "((float)$0 - $1) * $2";
    case Op::Quantize: return "($T)clamp((isnan($0) ? 0.0f : rint($0)) + $1, $2, $3)";
    case Op::Input: case Op::Constant: case Op::Cast: break;
  }
  // clang-format on
  return nullptr;
}

std::string expand(const char* pattern, const Instruction& instruction, const Program& program) {
  std::string result;
  for (const char* c = pattern; *c; ++c) {
    if (*c != '$') {
      result += *c;
    } else if (*++c == 'T') {
      result += type_name(instruction.dtype);
    } else if (*c == 'U') {
      result += size_of(instruction.dtype) == 8 ? "ulong" : "uint";
    } else {
      const int arg = instruction.args[*c - '0'];
      result += program.code[arg].dtype == DType::Bool ? text("(uchar)(v", arg, " != 0)")
                                                       : text("v", arg);
    }
  }
  return result;
}

}  // namespace

const char* type_name(DType dtype) {
  constexpr const char* kNames[kDTypeCount] = {"uchar", "char",   "uchar",  "short", "ushort",
                                               "int",   "uint",   "long",   "ulong", "ushort",
                                               "float", "double", "ushort", "ulong", "double2"};
  return kNames[int(dtype)];
}

const char* accumulator_name(DType dtype) {
  return type_name(is_float(dtype) ? dtype : integer_dtype(size_of(dtype), false));
}

ProgramSource::ProgramSource(const std::string& name, const Program& program) {
  std::string inputs, own, names, body;
  for (size_t i = 0; i < program.code.size(); ++i) {
    const Instruction& step = program.code[i];
    const std::string variable = text(type_name(step.dtype), " v", i);
    if (step.op == Op::Input) {
      inputs += ", " + variable;
    } else if (step.op == Op::Constant) {
      own += ", " + variable;
      parameters += text(", ", type_name(step.dtype), " ", name, i);
      names += text(", ", name, i);
      constants.emplace_back(reinterpret_cast<const char*>(&step.bits), size_of(step.dtype));
    } else {
      const DType first = program.code[step.args[0]].dtype;
      body += text(
          "  const ", variable, " = ",
          expand(step.op == Op::Cast ? cast_pattern(first, step.dtype) : pattern(step.op, first),
                 step, program),
          ";\n");
    }
  }
  // The unused first parameter lets every other one begin with its comma.
  code = text("#define ", name, "_CONSTANTS ", names, "\nINLINE ", type_name(program.dtype()), " ",
              name, "(int unused", inputs, own, ") {\n#pragma OPENCL FP_CONTRACT OFF\n", body,
              "  return v", program.code.size() - 1, ";\n}\n");
}

}  // namespace tentacl::opencl
