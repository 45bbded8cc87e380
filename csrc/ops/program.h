// The language of the elementwise engine: a short list of scalar steps, each of which reads earlier
// ones. The last step is the result. 16-bit floats are only loaded, cast and stored.
//
// Steps are never fused, and all but the elementary functions round correctly, so a program without
// those gives the same bits on every back end.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/dtype.h"

namespace tentacl {

enum class Op : uint8_t {
  Input,
  Constant,
  Cast,     // Floats saturate to integers, and NaN gives 0. Integers wrap.
  Bitcast,  // Between dtypes of one size.
  Select,   // (condition, a, b)
  // These give booleans.
  Equal,
  NotEqual,
  Less,
  LessEqual,
  // Integer arithmetic wraps. The first three take complex64 too.
  Add,
  Subtract,
  Multiply,
  Maximum,  // Keeps NaN, as does Minimum.
  Minimum,
  Abs,
  Power,  // An integer exponent is taken as unsigned.
  // Integers only; the first three take booleans too. In those and in comparisons, any byte but 0
  // is true.
  And,
  Or,
  Xor,
  ShiftLeft,  // A count that is negative or too large shifts everything out, as in ShiftRight.
  ShiftRight,
  AddSaturate,
  SubtractSaturate,
  MultiplyHigh,  // Of uint64.
  FloorQuotient,
  Quotient,  // Truncated. Dividing by zero gives 0.
  // Floats only.
  Divide,
  Fmod,
  IfNegative,  // (x, a, b): a where x < 0, else b.
  Round,       // Ties to even.
  Floor,
  Ceil,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Sin,
  Cos,
  Tanh,
  Erf,
  Gelu,
  HardSigmoid,
  HardSwish,
  // Between float32 and integers of 8 or 16 bits; the other arguments are float32.
  Dequantize,  // (q, zero point, scale): (q - zero point) * scale
  Quantize,    // (x, zero point, low, high): round(x) + zero point, clamped; NaN gives the zero
               // point.
};

struct Instruction {
  Op op;
  DType dtype;
  std::vector<int> args;  // Positions of earlier instructions.
  uint64_t bits = 0;      // Of a constant, in the low bytes.
};

// Its Input instructions stand for the operands, in order.
struct Program {
  std::vector<Instruction> code;

  // The program that copies, converting the dtype if need be.
  static Program copy(DType from, DType to);
  static Program identity(DType dtype) { return copy(dtype, dtype); }

  // Appends another program, with these values as its inputs. Returns the position of its result.
  int splice(const Program& other, const std::vector<int>& inputs);
  // Makes the value at this position the result.
  void end_in(int position);

  DType dtype() const { return code.back().dtype; }
  bool is_identity() const { return code.size() == 1 && code[0].op == Op::Input; }
  // The bounds, if all it does is clamp one float between constants.
  std::optional<std::array<double, 2>> as_clamp() const;
};

}  // namespace tentacl
