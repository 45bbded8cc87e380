#pragma once

#include "opencl/scheduler.h"
#include "ops/backend.h"
#include "ops/conv_as_gemm.h"

namespace tentacl::opencl {

// Says that one factor of a product is the matrix of an image's patches.
struct Patches {
  const Conv& conv;
  const Operand& image;
  ConvOrder order;
};

// `operands` are those of a Gemm; with patches, those from conv_as_gemm().
std::unique_ptr<Kernel> make_product(Scheduler& scheduler, Operands operands, const Gemm& step,
                                     const Patches* patches);

}  // namespace tentacl::opencl
