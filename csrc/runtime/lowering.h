// From operators and the layouts of their tensors to plans.
#pragma once

#include <memory>
#include <string>

#include "ops/definition.h"
#include "runtime/constants.h"
#include "runtime/plan.h"

namespace tentacl {

Operand operand_for(const ConstTensorView& view, int slot);

// Adds an operator to the recipe, with the transfers and temporaries that its operands call for.
// Returns roughly the elements that it handles.
double lower(Recipe& recipe, const Definition& definition, Operands src, const Operands& dst,
             Overlap overlap);

// The plan of one operator. `like` gives the layouts and devices, and which tensors overlap.
// Without destinations it is for new C-order results on `results_device`. No memory is touched,
// unless there is a store: then the weights are constants, and the plan reads those of `like`.
std::shared_ptr<Plan> plan_for(const std::string& name, const Definition& definition,
                               const TensorPack& like, Backend& device, Device& results_device,
                               ConstantStore* store = nullptr);

// Appends all that a plan depends on in a pack.
void append_signature(const TensorPack& pack, KeyWords& words);

}  // namespace tentacl
