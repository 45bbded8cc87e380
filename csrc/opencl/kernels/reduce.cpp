#include "ops/reduce.h"
#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "opencl/kernels/team.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Reduce& step, Operands& given) {
  Operands operands = given;
  const bool along = simplify_lines(operands);
  const Dims& shape = operands[0].shape();
  const int64_t widest = 16 / size_of(operands[0].dtype());
  const bool aligned = shape.back() % widest == 0 &&
                       std::all_of(operands.begin(), operands.end() - 1, [&](const Operand& x) {
                         return x.dtype() == operands[0].dtype() && !x.device->is_host &&
                                x.is_aligned_along(x.rank() - 1, widest);
                       });
  const auto variant = choose_variant({{"reduce.vector", aligned, along && shape.back() >= 512},
                                       {"reduce.along", true, along},
                                       {"reduce.across", true, true}});
  const int64_t width = variant == "reduce.vector" ? widest : 1, length = shape.back() / width;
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
  builder.define("HOLDS_AGAINST", largest ? ">=" : "<=");
  builder.define("WIDTH", width);
  builder.define("FINDS_POSITION", step.finds_position());
  builder.layout(operands, lines);
  const std::string source = text(cl_source::strided, cl_source::team, cl_source::reduce);
  const int64_t limit = builder.team_limit(source), per_member = length < 512 ? 4
                                                                 : width > 1  ? 8
                                                                              : 16;
  const Teams teams = variant == "reduce.across"
                          ? Teams::across(scheduler.info(), lines.product(), length, limit)
                          : Teams{team_size(length, per_member, limit)};
  builder.indices({length});
  builder.divisor(teams.size);
  builder.divisor(teams.spacing);
  for (const Operand& operand : operands) builder.indices({operand.strides().back()});
  return builder.finish(variant, source, teams.items(lines.product()));
}

}  // namespace tentacl::opencl
