#pragma once

#include "ops/backend.h"

namespace tentacl::cpu::TENTACL_ISA {

// Depthwise convolution of the commonest sizes, with channels for lanes.
bool can_slide(const Window& window, DType dtype);
std::unique_ptr<Kernel> make_sliding(const Window& window, const Operands& operands);

}  // namespace tentacl::cpu::TENTACL_ISA
