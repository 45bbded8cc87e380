#pragma once

#include "cpu/simd.h"
#include "ops/backend.h"

namespace tentacl::cpu::TENTACL_ISA {

// For the convolutions that winograd::suits().
bool winograd_is_faster(const Operands& operands);
std::unique_ptr<Kernel> make_winograd(const Conv& conv, Operands& operands);

}  // namespace tentacl::cpu::TENTACL_ISA
