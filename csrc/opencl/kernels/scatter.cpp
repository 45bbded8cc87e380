#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Scatter& step, Operands& operands) {
  const Operand& updates = operands[2];
  KernelBuilder builder(scheduler, operands);
  builder.program("compute", step.combine);
  builder.tensors(operands);
  builder.define("T", type_name(updates.dtype()));
  builder.indices({updates.shape()[0]});
  builder.divisor(updates.shape()[1]);
  return builder.finish("scatter.rows", cl_source::scatter, updates.info.size());
}

}  // namespace tentacl::opencl
