#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Resample&, Operands& operands) {
  constexpr int64_t kWidth = 4, kRows = 8;
  const Operand &x = operands[0], &dst = operands.back();
  const Dims& shape = dst.shape();
  const bool planar = shape[3] == 1 || is_planar(dst.info);
  const int axis = planar ? 2 : 3;
  const bool aligned = shape[axis] % kWidth == 0 && dst.is_aligned_along(axis, kWidth) &&
                       (planar || x.is_aligned_along(3, kWidth));
  const auto variant =
      choose_variant({{"resample.vector", aligned, true}, {"resample.scalar", true, true}});
  const int64_t width = variant == "resample.vector" ? kWidth : 1,
                bands = ceil_div(shape[1], kRows);
  KernelBuilder builder(scheduler, operands, dst.info.size());
  builder.tensors(operands);
  builder.define("T", accumulator_name(x.dtype()));
  builder.define("WIDTH", width);
  builder.define("ROWS", kRows);
  builder.define("PLANAR", planar);
  const Dims grid = shape.with(1, bands).with(axis, shape[axis] / width);
  builder.indices({grid.product(), shape[1], shape[2]});
  for (const int64_t count : grid.from(1)) builder.divisor(count);
  builder.indices(x.strides() + dst.strides());
  return builder.finish(variant, cl_source::resample, grid.product());
}

}  // namespace tentacl::opencl
