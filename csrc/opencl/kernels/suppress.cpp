#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/value.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Suppress& step,
                                    Operands& operands) {
  const Dims& shape = operands[1].shape();
  KernelBuilder builder(scheduler, operands);
  builder.program("passes", program_of({DType::Float32}, [&](const Values& in) {
                    return in[0] >= step.score_threshold;
                  }));
  builder.program("overlaps", program_of({DType::Float32, DType::Float32}, [&](const Values& in) {
                    return (in[0] > 0) & (in[0] / in[1] > step.iou_threshold);
                  }));
  builder.tensors(operands);
  builder.tensor(operands.size(), DType::Float32);
  builder.indices({shape[2], operands[2].shape()[2]});
  builder.divisor(shape[1]);
  builder.indices(operands[2].strides());
  const std::string source = text(cl_source::team, cl_source::suppress);
  auto kernel =
      builder.finish("suppress.greedy", source, shape[0] * shape[1] * builder.team_limit(source));
  kernel->workspace = {{shape, DType::Float32}};
  return kernel;
}

}  // namespace tentacl::opencl
