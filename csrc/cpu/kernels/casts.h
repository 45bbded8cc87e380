#pragma once

#include "core/dtype.h"
#include "cpu/kernels/interpreter.h"

namespace tentacl::cpu::TENTACL_ISA {

// Covers the pairs that Value::cast makes.
Loop cast_loop(DType from, DType to);

}  // namespace tentacl::cpu::TENTACL_ISA
