#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"

namespace tentacl::opencl {
namespace {

constexpr int64_t kRepeats = 4;

// The most elements, up to 16 bytes of them, that every row can be moved in.
int64_t unit_of(const Operands& operands) {
  int64_t unit = 16 / size_of(operands[0].dtype());
  for (const Operand& operand : operands) {
    while (unit > 1 && (operand.shape()[1] % unit != 0 || !operand.is_aligned_along(1, unit)))
      unit /= 2;
  }
  return unit;
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Concatenate&, Operands& operands) {
  const Operand& dst = operands.back();
  const int64_t inputs = operands.size() - 1, unit = unit_of(operands),
                bytes = unit * size_of(dst.dtype());
  // An input takes at most 64 bytes of a kernel's parameters. Spare ones repeat the last, with no
  // work, so that two builds serve all counts.
  const int64_t capacity =
      inputs <= 4 ? 4 : std::min<int64_t>(scheduler.info().parameter_bytes / 64 - 1, 63);
  std::string each;
  for (int64_t i = 0; i < capacity; ++i) each += text(" X(", i, ")");
  const KernelBuilder blank(scheduler, operands, dst.info.size() + 1024.0 * inputs);
  auto kernel = blank.sequence({"concatenate.blocks"});
  for (int64_t first = 0, column = 0; first < inputs; first += capacity) {
    KernelBuilder builder = blank;
    builder.define("EACH_INPUT(X)", each);
    builder.define("INPUTS", capacity);
    builder.define("REPEATS", kRepeats);
    builder.define("ELEMENT", type_name(integer_dtype(size_of(dst.dtype()), false)));
    builder.define("UNIT", bytes == 16  ? "uint4"
                           : bytes == 8 ? "uint2"
                                        : type_name(integer_dtype(bytes, false)));
    for (int64_t i = first; i < first + capacity; ++i)
      builder.tensor(std::min(i, inputs - 1), dst.dtype());
    builder.tensor(inputs, dst.dtype());
    const int64_t group = builder.team_limit(cl_source::concatenate);
    builder.indices({dst.shape()[0], dst.strides()[0] / unit});
    int64_t groups = 0;
    for (int64_t i = first; i < first + capacity; ++i) {
      const Operand& input = operands[std::min(i, inputs - 1)];
      const int64_t width = input.shape()[1] / unit;
      builder.indices({groups, column, input.strides()[0] / unit});
      builder.divisor(width);
      if (i >= inputs) continue;
      groups += ceil_div(dst.shape()[0] * width, group * kRepeats);
      column += width;
    }
    kernel->launches.push_back(builder.build(cl_source::concatenate));
    kernel->launches.back().cover(groups * group);
  }
  return kernel;
}

}  // namespace tentacl::opencl
