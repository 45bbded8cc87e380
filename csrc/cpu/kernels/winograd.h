#pragma once

#include "cpu/simd.h"
#include "ops/backend.h"

namespace tentacl::cpu::TENTACL_ISA {

// For dense float32 3x3 convolutions with no stride or dilation.
bool suits_winograd(const Conv& conv, const Operands& operands);
bool winograd_is_faster(const Operands& operands);
std::unique_ptr<Kernel> make_winograd(const Conv& conv, Operands& operands);

}  // namespace tentacl::cpu::TENTACL_ISA
