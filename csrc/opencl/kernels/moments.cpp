#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/reduce.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Moments& step, Operands& given) {
  Operands operands = given;
  simplify_lines(operands);
  const DType dtype = operands[0].dtype();
  const int across = operands[0].rank() - 2;
  const int64_t count = operands[0].shape()[across];
  const bool aligned = count % 4 == 0 && operands[0].is_aligned_along(across, 4) &&
                       operands[1].is_aligned_along(across, 4);
  const auto variant =
      choose_variant({{"moments.vector", aligned, true}, {"moments.scalar", true, true}});
  const int64_t width = variant == "moments.vector" ? 4 : 1;
  KernelBuilder builder(scheduler, operands, operands[0].info.size());
  builder.constant("parameter", dtype, step.scale.value_or(1));
  builder.strided_tensors(operands);
  builder.define("T", type_name(dtype));
  builder.define("LOWEST", dtype == DType::Float32 ? "-FLT_MAX" : "-DBL_MAX");
  builder.define("WIDTH", width);
  builder.define("BLOCK", Moments::kBlock);
  builder.define("POWERS", step.scale.has_value());
  for (Operand& operand : operands) operand = operand.slice(across, 0, count / width, width);
  const Dims lines = operands[0].shape().first(across + 1);
  builder.layout(operands, lines);
  builder.indices(
      {operands[0].shape().back(), operands[0].strides().back(), operands[1].strides().back()});
  return builder.finish(variant, text(cl_source::strided, cl_source::moments), lines.product());
}

}  // namespace tentacl::opencl
