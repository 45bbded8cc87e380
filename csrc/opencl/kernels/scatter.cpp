#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Scatter& step, Operands& operands) {
  constexpr int64_t kRepeats = 4, kWidth = 4;
  const Operand &x = operands[0], &updates = operands[2], &dst = operands[3];
  const bool aligned = x.shape()[1] % kWidth == 0 && x.is_aligned_along(1, kWidth) &&
                       updates.is_aligned_along(1, kWidth) && dst.is_aligned_along(1, kWidth);
  const int64_t rows = x.shape()[0], count = updates.shape()[0],
                width = x.shape()[1] / (aligned ? kWidth : 1);
  KernelBuilder builder(scheduler, operands);
  builder.program("compute", step.combine);
  builder.tensors(operands);
  builder.define("T", type_name(updates.dtype()));
  builder.define("WIDTH", aligned ? kWidth : 1);
  builder.define("REPEATS", kRepeats);
  // Where rows have many updates each, tiles are smaller, so that more groups share them.
  const int64_t group = builder.team_limit(cl_source::scatter),
                area = ceil_div(group * kRepeats, ceil_div(count, rows)),
                tile_width = std::min(width, std::max(area, group)),
                tile_rows = std::max<int64_t>(area / tile_width, 1);
  builder.indices({rows, width, count, step.position_bits, tile_rows});
  builder.divisor(tile_width);
  builder.divisor(ceil_div(width, tile_width));
  return builder.finish("scatter.rows", cl_source::scatter,
                        ceil_div(rows, tile_rows) * ceil_div(width, tile_width) * group);
}

}  // namespace tentacl::opencl
