#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/conv_as_gemm.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Resample&, Operands& operands) {
  constexpr int64_t kWidth = 4, kRows = 4;
  const Operand &x = operands[0], &dst = operands.back();
  const Dims& shape = dst.shape();
  const bool aligned =
      shape[3] % kWidth == 0 && x.is_aligned_along(3, kWidth) && dst.is_aligned_along(3, kWidth);
  const auto variant =
      choose_variant({{"resample.vector", aligned, true}, {"resample.scalar", true, true}});
  const int64_t width = variant == "resample.vector" ? kWidth : 1,
                bands = ceil_div(shape[1], kRows);
  KernelBuilder builder(scheduler, operands, dst.info.size());
  builder.tensors(operands);
  builder.define("T", accumulator_name(x.dtype()));
  builder.define("WIDTH", width);
  builder.define("ROWS", kRows);
  builder.define("PLANAR", width == 1 && natural_order(dst.info) == ConvOrder::ChannelsFirst);
  const int64_t items = shape[0] * bands * shape[2] * (shape[3] / width);
  builder.indices({items, shape[1]});
  for (const int64_t count : {bands, shape[2], shape[3] / width}) builder.divisor(count);
  builder.indices(x.strides() + dst.strides());
  return builder.finish(variant, cl_source::resample, items);
}

}  // namespace tentacl::opencl
