#pragma once

#include "ops/definition.h"
#include "ops/promotion.h"

namespace tentacl {

Dims broadcast_operands(const std::vector<TensorInfo>& src);

// Defines the operator as a program over its broadcast operands.
void define_program(Definition& op, const Program& program);

// dst = activation(sums + dst)
void accumulate(Recipe& recipe, const Operand& sums, const Program& activation, const Operand& dst);

// Defines the operator as `formula` over the broadcast operands, cast to `result`.
void define_pointwise(Definition& op, DType result, const Formula& formula);

// The same with every operand first converted to `common`, and widened for arithmetic.
void define_promoted(Definition& op, DType common, DType result, const Formula& formula);

}  // namespace tentacl
