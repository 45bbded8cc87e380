#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

constexpr int64_t kTile = 32;  // Of the transposing variant.

// How a source is read; see cl/elementwise.cl.
const char* access_of(const Operand& source, std::string_view variant, int64_t width) {
  const int last = source.info.rank() - 1;
  if (variant == "elementwise.transposing") {
    return lies_across(source) && source.strides()[last - 1] == 1 ? "ACROSS" : "GATHER";
  }
  if (source.strides()[last] == 0) return "SPLAT";
  return width > 1 && source.is_aligned_along(last, width) ? "VECTOR" : "GATHER";
}

KernelBuilder describe(Scheduler& scheduler, const Program& program, const Operands& operands,
                       std::string_view variant, int64_t width) {
  KernelBuilder builder(scheduler, operands, operands.back().info.size());
  builder.program("compute", program);
  builder.strided_tensors(operands,
                          [&](const Operand& source) { return access_of(source, variant, width); });
  builder.define("WIDTH", width);
  return builder;
}

std::string source() { return text(cl_source::strided, cl_source::elementwise); }

// Null where the device cannot run it.
std::unique_ptr<Kernel> transposing(Scheduler& scheduler, const Program& program,
                                    const Operands& operands) {
  constexpr std::string_view kVariant = "elementwise.transposing";
  const int64_t group_size =
      std::min<int64_t>(scheduler.info().max_group_size, 128) / kTile * kTile;
  int64_t local_bytes = 0;
  for (const Operand& operand : operands) {
    if (lies_across(operand)) local_bytes += kTile * (kTile + 1) * size_of(operand.dtype());
  }
  if (group_size == 0 || local_bytes > scheduler.info().local_bytes) return nullptr;
  KernelBuilder builder = describe(scheduler, program, operands, kVariant, 1);
  builder.define("TILE", kTile);
  builder.define("GROUP", group_size);
  Dims tiles = operands.back().shape();
  for (const int axis : {tiles.size() - 2, tiles.size() - 1})
    tiles[axis] = ceil_div(tiles[axis], kTile);
  builder.layout(operands, tiles);
  builder.indices(operands.back().shape().from(tiles.size() - 2));
  BoundLaunch launch = builder.build(source());
  if (!launch.set_groups(tiles.product(), group_size)) return nullptr;
  return builder.sequence({kVariant}, {launch});
}

// The widest vector of at most 16 bytes that the result can be written in; 1 if there is none.
int64_t vector_width(const Operands& operands) {
  const Operand& dst = operands.back();
  int widest = 1;
  for (const Operand& operand : operands) widest = std::max(widest, size_of(operand.dtype()));
  for (int64_t width = 16 / widest; width >= 2; width /= 2) {
    const bool whole = dst.info.rank() == 1 || dst.shape().back() % width == 0;
    if (whole && dst.is_aligned_along(dst.info.rank() - 1, width)) return width;
  }
  return 1;
}

// Where the result repeats along its first axis, the repeats of each long row are written together,
// while their sources are in cache.
void bring_repeats_inward(Operands& operands) {
  constexpr int64_t kLongRow = 512;
  const int rank = operands.back().rank();
  const auto repeats = [](const Operand& x) { return x.strides()[0] == 0; };
  if (rank < 3 || operands.back().shape().back() < kLongRow ||
      !std::all_of(operands.begin(), operands.end() - 1, repeats))
    return;
  for (Operand& operand : operands) operand = operand.moved(0, rank - 2);
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Elementwise& step,
                                    Operands& given) {
  Operands operands = given;
  simplify_loops(operands);
  bring_repeats_inward(operands);
  const int64_t widest = vector_width(operands);
  Operands crossed = operands;
  const bool crosses = bring_crossing_axis_inward(crossed);
  const Dims& shape = crossed.back().shape();
  auto variant = choose_variant({
      {"elementwise.transposing", crosses,
       crosses && scheduler.info().has_fast_local &&
           std::min(shape.back(), shape[shape.size() - 2]) >= kTile / 2},
      {"elementwise.vector", widest > 1, true},
      {"elementwise.strided", true, true},
  });
  if (variant == "elementwise.transposing") {
    if (auto kernel = transposing(scheduler, step.program, crossed)) return kernel;
    variant = "elementwise.strided";
  }
  // Either way each work-item keeps several elements in flight.
  const int64_t width = variant == "elementwise.vector" ? widest : 1, repeats = width > 1 ? 1 : 4;
  KernelBuilder builder = describe(scheduler, step.program, operands, variant, width);
  builder.define("REPEATS", repeats);
  builder.layout(operands, operands.back().shape());
  return builder.finish(variant, source(), ceil_div(operands.back().info.size(), width * repeats));
}

}  // namespace tentacl::opencl
