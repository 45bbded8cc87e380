#include <bit>
#include <utility>

#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {

// Runs are sorted in local memory, and then merged in pairs, back and forth between two workspaces.
std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Sort&, Operands& operands) {
  constexpr int64_t kBlock = 1024, kMerged = 8;
  constexpr int kKeys = 0, kResult = 1, kWorkspace = 2;
  const DType dtype = operands[0].dtype();
  const int64_t rows = operands[0].shape()[0], length = operands[0].shape()[1],
                wanted = operands[1].shape()[1];
  KernelBuilder blank(scheduler, operands, 2.0 * rows * length);
  blank.define("T", type_name(dtype));
  blank.define("LAST", size_of(dtype) == 8 ? "LONG_MAX" : "INT_MAX");
  blank.define("BLOCK", kBlock);
  blank.define("MERGED", kMerged);
  auto kernel = blank.sequence({"sort.network"});
  const int64_t first_run =
      std::min<int64_t>(std::bit_ceil(uint64_t(length)), is_forced("sort.merge") ? 4 : kBlock);
  if (first_run < length) {
    kernel->workspace.assign(2, operands[0].info);
    kernel->variants.push_back("sort.merge");
  }
  // Each launch makes runs of this length.
  for (int64_t run = first_run, source = kKeys;; run *= 2) {
    const bool merges = run > first_run, is_last = run >= length;
    const int target = is_last ? kResult : source == kWorkspace ? kWorkspace + 1 : kWorkspace;
    const int64_t runs = ceil_div(length, run), pieces = ceil_div(std::min(run, wanted), kMerged);
    KernelBuilder builder = blank;
    builder.define("MERGES", merges);
    builder.tensor(std::exchange(source, target), dtype);
    builder.tensor(target, dtype);
    builder.indices({rows, length, wanted, is_last ? wanted : length});
    for (const int64_t count : {run, runs, pieces}) builder.divisor(count);
    BoundLaunch& launch = kernel->launches.emplace_back(builder.build(cl_source::sort));
    launch.cover(rows * runs * pieces);
    if (!merges) launch.groups = ceil_div(rows * runs * run, kBlock);
    if (is_last) return kernel;
  }
}

}  // namespace tentacl::opencl
