#pragma once

#include "ops/recipe.h"

namespace tentacl {

// take_along_axis, for indices that are known to be valid. x and the indices broadcast to dst in
// all but that axis of x.
void gather_along(Recipe& recipe, const Operand& x, int axis, const Operand& indices,
                  const Operand& dst);

}  // namespace tentacl
