#pragma once

#include "ops/backend.h"

namespace tentacl::cpu::TENTACL_ISA {

// A kernel for a program that dequantises one or two runs of bytes, perhaps adds, subtracts or
// multiplies them, and quantises the result to bytes; else null. The operands have been simplified.
std::unique_ptr<Kernel> make_byte_arithmetic(const Program& program, const Operands& operands);

}  // namespace tentacl::cpu::TENTACL_ISA
