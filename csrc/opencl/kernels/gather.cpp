#include <cmath>

#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

constexpr int kFlag = 3;  // The workspace's place among the operands.

// Clears a flag, runs a kernel, and throws if that has set it.
class Flagged final : public Kernel {
 public:
  Flagged(std::unique_ptr<Kernel> kernel, Device& device, Error error)
      : kernel_(std::move(kernel)), device_(device), error_(std::move(error)) {
    workspace = {{{1}, DType::Int32}};
    variants = kernel_->variants;
  }

  void run(const Address* operands) const override {
    int32_t flag = 0;
    device_.upload(operands[kFlag], &flag, sizeof flag);
    kernel_->run(operands);
    device_.download(&flag, operands[kFlag], sizeof flag);
    if (flag) throw error_;
  }

 private:
  const std::unique_ptr<Kernel> kernel_;
  Device& device_;
  const Error error_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Gather& step, Operands& given) {
  Operands operands = given;
  simplify_loops(operands);
  const Operand x = operands[0], indices = operands[1], dst = operands[2];
  const int last = dst.rank() - 1, size = size_of(x.dtype());
  const int64_t length = dst.shape()[last];
  // Where one index serves a contiguous slice, that moves in vectors of 16 bytes.
  const int64_t widest = 16 / size;
  const bool whole = indices.strides()[last] == 0 && length % widest == 0 &&
                     step.stride % widest == 0 && x.is_aligned_along(last, widest) &&
                     dst.is_aligned_along(last, widest);
  const int64_t capacity = std::min<int64_t>(scheduler.info().local_bytes, 32 << 10) / size;
  const int64_t piece = std::max<int64_t>(step.size, 2048), pieces = ceil_div(length, piece),
                groups = dst.info.size() / length * pieces;
  const auto variant = choose_variant({
      {"gather.vectors", whole, true},
      {"gather.staged", x.strides()[last] == 0 && step.size > 0 && step.size <= capacity,
       scheduler.info().has_fast_local && step.stride == 1 && step.size * size >= 2048 &&
           2 * length >= step.size && groups >= scheduler.info().compute_units},
      {"gather.elements", true, true},
  });
  const bool staged = variant == "gather.staged";
  const int64_t width = variant == "gather.vectors" ? widest : 1, repeats = staged ? 8 : 4;
  // Offsets that are given as they are may reach anywhere that their dtype can.
  const double reach = step.size                       ? double(step.size) * std::abs(step.stride)
                       : size_of(indices.dtype()) == 8 ? INFINITY
                                                       : 0;
  KernelBuilder builder(scheduler, operands,
                        reach + step.size + x.info.extent().size() + dst.info.size());
  builder.strided_tensors(operands);
  if (step.refusal) builder.tensor(kFlag, DType::Int32);
  builder.define("CHECKS", step.refusal.has_value());
  builder.define("STAGED", staged);
  builder.define("CAPACITY", capacity);
  builder.define("INDEX", type_name(indices.dtype()));
  builder.define("UNIT", width > 1 ? "uint4" : type_name(x.dtype()));
  builder.define("REPEATS", repeats);
  for (Operand& operand : operands)
    operand = staged ? operand.slice(last, 0, pieces, pieces > 1 ? piece : 1)
                     : operand.slice(last, 0, length / width, width);
  builder.layout(operands, operands[2].shape());
  builder.indices({step.size, step.stride});
  if (staged) builder.indices({length, piece, indices.strides()[last], dst.strides()[last]});
  const std::string source = text(cl_source::strided, cl_source::gather);
  auto kernel = builder.finish(
      variant, source,
      staged ? groups * builder.team_limit(source) : ceil_div(operands[2].info.size(), repeats));
  if (!step.refusal) return kernel;
  return std::make_unique<Flagged>(std::move(kernel), *dst.device, *step.refusal);
}

}  // namespace tentacl::opencl
