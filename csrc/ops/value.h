// Builds programs from formulas that read as formulas.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/program.h"

namespace tentacl {

struct Term;

// A step of a program under construction.
class Value {
 public:
  static Value input(Program& program, DType dtype);
  static Value constant(Program& program, DType dtype, double value);

  DType dtype() const { return program_->code[index_].dtype; }
  Value cast(DType target) const;
  Value bitcast(DType target) const;
  // In the dtype that arithmetic on it is done in.
  Value widened() const;
  // Constants of this value's dtype. Negative numbers wrap into an unsigned one.
  Value like(double value) const { return constant(*program_, dtype(), value); }
  Value like_bits(uint64_t bits) const;

  // Numbers among the other arguments take this value's dtype, as does the result by default.
  Value apply(Op op, const std::vector<Term>& others, std::optional<DType> result = {}) const;
  Value apply(Op op) const;

  // The result of another program, which has this as its one input.
  Value through(const Program& function) const;

  // Makes this the program's last step.
  void finish() const;

 private:
  Value(Program* program, int index) : program_(program), index_(index) {}
  static Value emit(Program& program, Instruction instruction);

  Program* program_;
  int index_;
};

// A value, or a number.
struct Term {
  Term(Value value) : value(value) {}
  Term(double number) : number(number) {}
  Value like(Value other) const { return value ? *value : other.like(number); }

  std::optional<Value> value;
  double number = 0;
};

inline Value Value::apply(Op op) const { return apply(op, {}); }

using Values = std::vector<Value>;
using Formula = std::function<Value(const Values&)>;
Program program_of(const std::vector<DType>& inputs, const Formula& formula);

inline Value operator+(Value a, Term b) { return a.apply(Op::Add, {b}); }
inline Value operator-(Value a, Term b) { return a.apply(Op::Subtract, {b}); }
inline Value operator*(Value a, Term b) { return a.apply(Op::Multiply, {b}); }
inline Value operator/(Value a, Term b) { return a.apply(Op::Divide, {b}); }
inline Value operator-(double a, Value b) { return b.like(a) - b; }
inline Value operator/(double a, Value b) { return b.like(a) / b; }
inline Value operator-(Value a) { return a * -1; }
inline Value operator&(Value a, Term b) { return a.apply(Op::And, {b}); }
inline Value operator|(Value a, Term b) { return a.apply(Op::Or, {b}); }
inline Value operator^(Value a, Term b) { return a.apply(Op::Xor, {b}); }
inline Value operator<<(Value a, Term b) { return a.apply(Op::ShiftLeft, {b}); }
inline Value operator>>(Value a, Term b) { return a.apply(Op::ShiftRight, {b}); }
inline Value operator<(Value a, Term b) { return a.apply(Op::Less, {b}, DType::Bool); }
inline Value operator<=(Value a, Term b) { return a.apply(Op::LessEqual, {b}, DType::Bool); }
inline Value operator>(Value a, Term b) { return b.like(a) < a; }
inline Value operator>=(Value a, Term b) { return b.like(a) <= a; }
inline Value equal(Value a, Term b) { return a.apply(Op::Equal, {b}, DType::Bool); }
inline Value not_equal(Value a, Term b) { return a.apply(Op::NotEqual, {b}, DType::Bool); }
inline Value select(Value condition, Value a, Term b) {
  return condition.apply(Op::Select, {a, b.like(a)}, a.dtype());
}
inline Value maximum(Value a, Term b) { return a.apply(Op::Maximum, {b}); }
inline Value minimum(Value a, Term b) { return a.apply(Op::Minimum, {b}); }
inline Value clip(Value x, Term low, Term high) { return minimum(maximum(x, low), high); }
inline Value quotient(Value a, Term b) { return a.apply(Op::Quotient, {b}); }
inline Value absolute(Value x) { return x.apply(Op::Abs); }
inline Value square(Value x) { return x * x; }
inline Value root(Value x) { return x.apply(Op::Sqrt); }
inline Value exponential(Value x) { return x.apply(Op::Exp); }
inline Value rounded(Value x) { return x.apply(Op::Round); }
inline Value sigmoid(Value x) { return 1 / (exponential(-x) + 1); }
// Clamps an integer to another integer dtype's range, and converts it.
Value saturated(Value x, DType target);

}  // namespace tentacl
