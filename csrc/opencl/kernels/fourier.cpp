#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Fourier& step, Operands& operands) {
  constexpr int kMaxPasses = 6;  // 972 = 4 * 3^5 and 729 = 3^6 need the most.
  const Operands sides{operands[0].with_axis(0), operands[2].with_axis(0)};
  const int axis = sides[0].rank() - 2;
  const Dims batch = sides[0].shape().first(axis);
  const int64_t size = sides[0].shape()[axis], per_group = std::max<int64_t>(256 / size, 1);
  KernelBuilder builder(scheduler, operands, 2.0 * operands[0].info.size());
  builder.tensors(operands);
  builder.define("SOURCES", 1);
  builder.define("T", type_name(operands[0].dtype()));
  builder.define("CAPACITY", size <= 256 ? 256 : Fourier::kMaxSize);
  builder.define("MAX_PASSES", kMaxPasses);
  builder.layout(sides, batch);
  builder.divisor(size);
  builder.indices(
      {per_group, sides[1].shape()[axis], sides[0].shape().back(), int64_t(step.radices.size())});
  for (const Operand& side : sides) builder.indices(side.strides().from(axis));
  for (int64_t pass = 0, done = 1; pass < kMaxPasses; ++pass) {
    const int radix = pass < int64_t(step.radices.size()) ? step.radices[pass] : 1;
    builder.divisor(done);
    builder.divisor(radix);
    done *= radix;
  }
  const std::string source = text(cl_source::strided, cl_source::fourier);
  return builder.finish("fourier.local", source,
                        ceil_div(batch.product(), per_group) * builder.team_limit(source));
}

}  // namespace tentacl::opencl
