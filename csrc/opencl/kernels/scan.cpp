#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "opencl/kernels/team.h"
#include "ops/reduce.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Scan&, Operands& given) {
  Operands operands = given;
  const auto variant =
      choose_variant({{"scan.along", true, simplify_lines(operands)}, {"scan.across", true, true}});
  const Dims& shape = operands[0].shape();
  const int64_t run = variant == "scan.along" ? 8 : 16;
  const Dims lines = shape.first(shape.size() - 1);
  KernelBuilder builder(scheduler, operands, operands[0].info.size());
  builder.strided_tensors(operands);
  builder.define("T", accumulator_name(operands[0].dtype()));
  builder.define("RUN", run);
  builder.define("ALONG", variant == "scan.along");
  builder.layout(operands, lines);
  const std::string source = text(cl_source::strided, cl_source::team, cl_source::scan);
  const int64_t limit = builder.team_limit(source);
  const Teams teams = variant == "scan.along"
                          ? Teams{team_size(shape.back(), run, limit)}
                          : Teams::across(scheduler.info(), lines.product(), shape.back(), limit);
  builder.indices({shape.back(), operands[0].strides().back(), operands.back().strides().back()});
  builder.divisor(teams.size);
  builder.divisor(teams.spacing);
  return builder.finish(variant, source, teams.items(lines.product()));
}

}  // namespace tentacl::opencl
