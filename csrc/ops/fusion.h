// Several operators as one.
#pragma once

#include <vector>

#include "ops/definition.h"

namespace tentacl {

// Elementwise operators, joined into one program.
class Chain {
 public:
  // Each gives the number by which add() refers to its value. The inputs come first, and the last
  // value is the result.
  int input(DType dtype);
  int constant(DType dtype, uint64_t bits);
  int add(const Definition& member, const std::vector<int>& operands);

  // The chain as an operator on its inputs.
  Definition define(std::vector<TensorInfo> src) const;

  // Whether it can end a product in the same kernel: it is a function of its first input, or of the
  // sum of its two.
  bool is_epilogue() const { return activation().has_value(); }
  // The product and then the chain. Its second input, the residual, is the last operand; the kernel
  // adds to what its destination holds, so the residual is copied unless it is there already.
  Definition after(Definition product, const std::optional<TensorInfo>& residual) const;

 private:
  int append(Instruction instruction);
  Program whole() const;
  int input_count() const;
  // The function that is_epilogue() speaks of.
  std::optional<Program> activation() const;

  Program program_;
  int result_ = 0;
};

// One operator, and another whose first operand is its result, in this memory order (C's, if it is
// empty). The sources are those of both, but for that one.
Definition compose(Definition first, Definition second, const Dims& order);

}  // namespace tentacl
