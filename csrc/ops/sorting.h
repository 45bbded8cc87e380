#pragma once

#include "ops/recipe.h"

namespace tentacl {

// The int64 positions of the first elements of x's last axis in sorted order, as many as dst has
// there. Equal values keep their order, and NaN is the largest.
void sort_positions(Recipe& recipe, const Operand& x, bool descending, const Operand& dst);

}  // namespace tentacl
