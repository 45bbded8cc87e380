#pragma once

#include "opencl/kernels/gemm_tiles.h"
#include "opencl/kernels/kernel_builder.h"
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

// What goes on from a product while its results are in local memory; see cl/block.cl.
struct Sequel {
  Tiling tiling;
  int sources;  // They come between the product's and the destination.
  double reach;
  std::function<void(KernelBuilder&)> describe;
};

// Null if the device refuses that tile.
std::unique_ptr<Kernel> make_product(Scheduler& scheduler, Operands operands, const Gemm& step,
                                     const Sequel& sequel);

}  // namespace tentacl::opencl
