#include <bit>

#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"

namespace tentacl::opencl {

int64_t longest_fourier(const DeviceInfo& device, DType dtype) {
  constexpr int64_t kMaxBytes = 32 << 10, kDriversBytes = 256;
  const int64_t bytes = std::min(kMaxBytes, device.local_bytes - kDriversBytes);
  return std::bit_floor(uint64_t(bytes)) / (4 * size_of(dtype));  // Two buffers of two parts.
}

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Fourier& step, Operands& operands) {
  constexpr int kMaxPasses = 7;  // 1458 = 2 * 3^6 and 1944 = 4 * 2 * 3^5 need the most.
  Operands sides{operands[0].with_axis(0), operands[2].with_axis(0)};
  const int axis = sides[0].rank() - 2;
  const Dims batch = sides[0].shape().first(axis);
  std::vector<int> radices = step.radices;
  const bool pairs = sides[0].shape().back() == 1 && sides[0].shape()[axis] % 2 == 0;
  if (pairs) {
    sides[0] = sides[0].at(axis + 1, 0).split(axis, sides[0].shape()[axis] / 2, 2);
    if (std::erase(radices, 2) == 0) radices[0] = 2;
  }
  const int64_t size = sides[0].shape()[axis], outputs = sides[1].shape()[axis];
  const auto lie_side_by_side = [&](const Operand& side) {
    return batch.back() > 1 && std::abs(side.strides()[axis - 1]) < std::abs(side.strides()[axis]);
  };
  // Such signals are read in longer runs the more of them a group takes.
  const bool large = size > Fourier::kMaxSize || (operands[0].dtype() == DType::Float32 &&
                                                  std::ranges::any_of(sides, lie_side_by_side));
  const int64_t capacity =
      std::min(Fourier::kMaxSize << large, longest_fourier(scheduler.info(), operands[0].dtype()));
  const int64_t per_group =
      std::clamp<int64_t>(batch.product() / scheduler.info().compute_units, 1, capacity / size);
  KernelBuilder builder(scheduler, operands, 2.0 * operands[0].info.size());
  builder.tensors(operands);
  builder.define("SOURCES", 1);
  builder.define("T", type_name(operands[0].dtype()));
  builder.define("CAPACITY", capacity);
  builder.define("PAIRS", pairs);
  builder.define("MAX_PASSES", kMaxPasses);
  builder.layout(sides, batch);
  builder.divisor(size);
  builder.indices({per_group, outputs, sides[0].shape().back(), int64_t(radices.size())});
  for (const Operand& side : sides) {
    const bool signals_first = lie_side_by_side(side);
    builder.indices(side.strides().from(axis) + Dims{signals_first});
    builder.divisor(signals_first ? per_group : side.shape()[axis]);
  }
  for (int64_t pass = 0, done = 1; pass < kMaxPasses; ++pass) {
    const int radix = pass < int64_t(radices.size()) ? radices[pass] : 1;
    builder.divisor(done);
    builder.divisor(radix);
    done *= radix;
  }
  const std::string source = text(cl_source::strided, cl_source::fourier);
  return builder.finish("fourier.local", source,
                        ceil_div(batch.product(), per_group) * builder.team_limit(source));
}

}  // namespace tentacl::opencl
