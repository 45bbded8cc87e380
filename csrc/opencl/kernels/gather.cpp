#include <cmath>

#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Gather& step, Operands& given) {
  constexpr int64_t kRepeats = 4;
  Operands operands = given;
  simplify_loops(operands);
  const Operand &x = operands[0], &dst = operands[2];
  const int last = dst.rank() - 1;
  // Where one index serves a contiguous slice, that moves in vectors of 16 bytes.
  const int64_t widest = 16 / size_of(x.dtype());
  const bool whole = operands[1].strides()[last] == 0 && dst.shape()[last] % widest == 0 &&
                     step.stride % widest == 0 && x.is_aligned_along(last, widest) &&
                     dst.is_aligned_along(last, widest);
  const auto variant =
      choose_variant({{"gather.vectors", whole, true}, {"gather.elements", true, true}});
  const int64_t width = variant == "gather.vectors" ? widest : 1;
  // Offsets that are given as they are may reach anywhere that their dtype can.
  const double reach = step.size ? double(step.size) * std::abs(step.stride)
                       : size_of(operands[1].dtype()) == 8 ? INFINITY
                                                           : 0;
  KernelBuilder builder(scheduler, operands, reach + x.info.extent().size() + dst.info.size());
  builder.strided_tensors(operands);
  builder.define("UNIT", width > 1 ? "uint4" : type_name(x.dtype()));
  builder.define("REPEATS", kRepeats);
  for (Operand& operand : operands)
    operand = operand.slice(last, 0, dst.shape()[last] / width, width);
  builder.layout(operands, dst.shape());
  builder.indices({step.size, step.stride});
  return builder.finish(variant, text(cl_source::strided, cl_source::gather),
                        ceil_div(dst.info.size(), kRepeats));
}

}  // namespace tentacl::opencl
