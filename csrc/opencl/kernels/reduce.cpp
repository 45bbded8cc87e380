#include "ops/reduce.h"
#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Reduce& step, Operands& given) {
  Operands operands = given;
  const auto variant = choose_variant(
      {{"reduce.along", true, simplify_lines(operands)}, {"reduce.across", true, true}});
  const Dims& shape = operands[0].shape();
  const Dims lines = shape.first(shape.size() - 1);
  const DType dtype = step.map.dtype();
  const bool largest = step.kind == Reduce::Max || step.kind == Reduce::ArgMax;
  KernelBuilder builder(scheduler, operands, operands[0].info.size());
  builder.program("compute", step.map);
  builder.program("finish", step.finish);
  builder.strided_tensors(operands);
  builder.define("T", step.kind <= Reduce::Product ? accumulator_name(dtype) : type_name(dtype));
  builder.define("COMBINE", step.kind == Reduce::Sum       ? "PLUS"
                            : step.kind == Reduce::Product ? "TIMES"
                            : largest                      ? "MAXIMUM"
                                                           : "MINIMUM");
  builder.define("BEATS", largest ? ">" : "<");
  builder.define("FINDS_POSITION", step.finds_position());
  builder.layout(operands, lines);
  const std::string source = text(cl_source::strided, cl_source::team, cl_source::reduce);
  const int64_t team =
      variant == "reduce.along"
          ? team_size(shape.back(), shape.back() < 512 ? 4 : 16, builder.team_limit(source))
          : 1;
  builder.indices({shape.back()});
  builder.divisor(team);
  for (const Operand& operand : operands) builder.indices({operand.strides().back()});
  return builder.finish(variant, source, lines.product() * team);
}

}  // namespace tentacl::opencl
