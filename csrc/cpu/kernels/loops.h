#pragma once

#include "cpu/kernels/interpreter.h"

namespace tentacl::cpu::TENTACL_ISA {

// The loop of one step, whose first argument has dtype `first`.
Loop loop_for(const Instruction& step, DType first);

}  // namespace tentacl::cpu::TENTACL_ISA
