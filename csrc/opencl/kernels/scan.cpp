#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/reduce.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Scan&, Operands& given) {
  constexpr int64_t kRun = 8;
  Operands operands = given;
  const auto variant =
      choose_variant({{"scan.along", true, simplify_lines(operands)}, {"scan.across", true, true}});
  const Dims& shape = operands[0].shape();
  const Dims lines = shape.first(shape.size() - 1);
  KernelBuilder builder(scheduler, operands, operands[0].info.size());
  builder.strided_tensors(operands);
  builder.define("T", accumulator_name(operands[0].dtype()));
  builder.define("RUN", kRun);
  builder.define("ALONG", variant == "scan.along");
  builder.layout(operands, lines);
  const std::string source = text(cl_source::strided, cl_source::team, cl_source::scan);
  const int64_t team =
      variant == "scan.along" ? team_size(shape.back(), kRun, builder.team_limit(source)) : 1;
  builder.indices({shape.back(), operands[0].strides().back(), operands.back().strides().back()});
  builder.divisor(team);
  return builder.finish(variant, source, lines.product() * team);
}

}  // namespace tentacl::opencl
