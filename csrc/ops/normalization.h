#pragma once

#include "ops/recipe.h"

namespace tentacl {

// The Normalize primitive for any strides and lengths. `affine` is nothing, a weight, or a weight
// and a bias, which broadcast to x's four axes.
void normalize(Recipe& recipe, const Normalize& step, const Operand& x, const Operands& affine,
               const Operand& dst, DType dtype);

}  // namespace tentacl
