#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "opencl/kernels/team.h"
#include "ops/promotion.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Normalize& step,
                                    Operands& operands) {
  const Dims& shape = operands[0].shape();
  const DType dtype = arithmetic_dtype(operands[0].dtype());
  const int64_t length = shape[2] * shape[3];
  const bool aligned =
      shape[3] % 4 == 0 && std::all_of(operands.begin(), operands.end(), [](const Operand& x) {
        return x.strides()[3] == 0 || x.is_aligned_along(3, 4);
      });
  const auto variant =
      choose_variant({{"normalize.vector", aligned, true}, {"normalize.scalar", true, true}});
  const int64_t width = variant == "normalize.vector" ? 4 : 1;
  KernelBuilder builder(scheduler, operands, operands[0].info.size());
  builder.constant("parameter", dtype, step.parameter);
  builder.strided_tensors(operands);
  builder.define("T", type_name(dtype));
  builder.define("HALVES", dtype != operands[0].dtype());
  builder.define("WIDTH", width);
  // Long rows take most of a GPU's registers, which still beats reading them again.
  const bool is_long = length > 16384 && dtype == DType::Float32 && scheduler.info().has_fast_local;
  // On short rows, larger teams read more of each cache line at once.
  const int64_t vectors = ceil_div(length, width), per_member = vectors <= 32 ? 2 : 4;
  builder.define("HELD", is_long ? 32 : 2 * per_member);
  builder.define("KIND", int(step.kind));
  builder.layout(operands, shape.first(2));
  const std::string source = text(cl_source::strided, cl_source::team, cl_source::normalize);
  const int64_t team = team_size(vectors, per_member, builder.team_limit(source));
  builder.indices({length});
  builder.divisor(team);
  builder.divisor(shape[3]);
  for (const Operand& operand : operands) builder.indices(operand.strides().from(2));
  return builder.finish(variant, source, shape[0] * shape[1] * team);
}

}  // namespace tentacl::opencl
