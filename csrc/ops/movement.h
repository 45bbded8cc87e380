#pragma once

#include "ops/recipe.h"

namespace tentacl {

// Calls `write` for each of the boxes that make up dst outside a window of `inner`'s shape, which
// begins at `before`.
void for_each_border(const Operand& dst, const Dims& before, const Dims& inner,
                     const std::function<void(const Operand&)>& write);
// That window.
Operand window_of(Operand dst, const Dims& before, const Dims& inner);

}  // namespace tentacl
