// The language of the elementwise engine: a short list of scalar steps, each of which reads earlier
// ones. The last step is the result. float16 is only loaded, cast and stored.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/dtype.h"

namespace tentacl {

enum class Op : uint8_t {
  Input,
  Constant,
  Cast,  // Floats saturate to integers, and NaN gives 0. Integers wrap.
  Add,   // Integer arithmetic wraps.
  Subtract,
  Multiply,
  Maximum,  // Keeps NaN, as does Minimum.
  Minimum,
  Abs,
  // Floats only.
  Divide,
  IfNegative,  // (x, a, b): a where x < 0, else b.
  Sqrt,
  Exp,
  Log,
  Tanh,
  Erf,
};

struct Instruction {
  Op op;
  DType dtype;
  std::vector<int> args;  // Positions of earlier instructions.
  double constant = 0;
};

// Its Input instructions stand for the operands, in order.
struct Program {
  std::vector<Instruction> code;

  // The program that copies, converting the dtype if need be.
  static Program copy(DType from, DType to);

  bool is_identity() const { return code.size() == 1 && code[0].op == Op::Input; }
  // The bounds, if all it does is clamp one input between constants.
  std::optional<std::array<double, 2>> as_clamp() const;
};

// A step of a program under construction, so that formulas read as formulas.
class Value {
 public:
  static Value input(Program& program, DType dtype);
  static Value constant(Program& program, DType dtype, double value);

  DType dtype() const { return program_->code[index_].dtype; }
  Value cast(DType target) const;
  // A constant of this value's dtype.
  Value like(double value) const { return constant(*program_, dtype(), value); }

  template <class... Others>
  Value apply(Op op, const Others&... others) const {
    return emit(*program_, {op, dtype(), {index_, lift(others).index_...}});
  }

  template <class Other>
  Value operator+(const Other& other) const {
    return apply(Op::Add, other);
  }
  template <class Other>
  Value operator*(const Other& other) const {
    return apply(Op::Multiply, other);
  }

 private:
  Value(Program* program, int index) : program_(program), index_(index) {}
  static Value emit(Program& program, Instruction instruction);
  Value lift(double value) const { return like(value); }
  Value lift(const Value& value) const { return value; }

  Program* program_;
  int index_;
};

}  // namespace tentacl
