#include "cl_sources.h"
#include "opencl/kernels/costs.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

// Queries and keys go through local memory this much of their depth at a time.
constexpr int64_t kPieceDepth = 32;
// Wider values would not fit the registers, and more terms in one running sum would be too inexact.
constexpr int64_t kMaxWidth = 128, kMaxTerms = 512;

constexpr int64_t kNarrowTeam = 8, kWideTeam = 16;

struct Sizes {
  explicit Sizes(const Operands& operands)
      : heads(operands[0].shape().first(kRowAxis).product()),
        queries(operands[0].shape()[kRowAxis]),
        keys(operands[1].shape()[kRowAxis]),
        depth(operands[0].shape()[kColumnAxis]),
        width(operands[2].shape()[kColumnAxis]) {}

  // The items that share a query, and the groups of four columns of the result that each has.
  int64_t team() const { return width <= 4 * kNarrowTeam ? kNarrowTeam : kWideTeam; }
  int64_t item_quads() const { return ceil_div(width, 4 * team()); }

  int64_t heads, queries, keys, depth, width;
};

// A work-group takes `rows` queries through blocks of `keys`, and each of its items `item_rows`.
struct Tile {
  std::string_view name;
  int64_t rows, keys, item_rows;
  double efficiency;  // Its share of the device's peak when there is plenty of work.

  int64_t items(int64_t team) const { return rows / item_rows * team; }
  int64_t groups(const Sizes& sizes) const { return sizes.heads * ceil_div(sizes.queries, rows); }
  bool fits(const DeviceInfo& device, int64_t team) const {
    const int64_t floats = rows * (keys + team) + keys * (kPieceDepth + 4);
    return items(team) <= device.max_group_size && 4 * floats <= device.local_bytes;
  }
};

constexpr Tile kTiles[] = {{"attend.64x64", 64, 64, 4, 0.55},
                           {"attend.32x64", 32, 64, 4, 0.48},
                           {"attend.16x128", 16, 128, 1, 0.35}};

double fused_seconds(const DeviceInfo& device, const Sizes& sizes, const Tile& tile) {
  constexpr double kSoftmaxTerms = 16;  // A score's mask and power cost as much as these.
  const double per_unit = ceil_div(tile.groups(sizes), device.compute_units);
  const double fill = unit_fill(per_unit * tile.items(sizes.team()));
  const double terms = sizes.depth + 4 * sizes.team() * sizes.item_quads() + kSoftmaxTerms;
  const double flops =
      2 * per_unit * device.compute_units * tile.rows * round_up(sizes.keys, tile.keys) * terms;
  return kLaunchCost + flops / (device.flops * tile.efficiency * fill);
}

// Two products, and a launch for each pass over the scores between them.
double unfused_seconds(const DeviceInfo& device, const Sizes& sizes, int passes) {
  const double scores = double(sizes.heads) * sizes.queries * sizes.keys,
               lines = double(sizes.heads) * (sizes.queries + sizes.keys);
  const auto product = [&](int64_t size) {
    return launch_seconds(device, 2 * scores * size, scores + lines * size);
  };
  return product(sizes.depth) + passes * launch_seconds(device, 0, 2 * scores) +
         product(sizes.width);
}

std::string storage_of(const Operand& operand, bool in_quads) {
  const bool aligned =
      in_quads && operand.shape().back() % 4 == 0 && operand.is_aligned_along(kColumnAxis, 4);
  const DType dtype = operand.dtype();
  return text("(",
              dtype == DType::Bool      ? "BOOLEAN"
              : dtype == DType::Float16 ? "HALF"
                                        : "SINGLE",
              aligned ? " | ALIGNED)" : ")");
}

// Null if the compiled kernel turns out not to allow its group size.
std::unique_ptr<Kernel> try_build(Scheduler& scheduler, const Attend& step,
                                  const Operands& operands, const Tile& tile) {
  const Sizes sizes(operands);
  const bool masked = operands.size() == 5;
  KernelBuilder builder(scheduler, operands, tile.groups(sizes));
  builder.constant("given_scale", DType::Float32, step.scale);
  builder.define("ROWS", tile.rows);
  builder.define("KEYS", tile.keys);
  builder.define("ITEM_ROWS", tile.item_rows);
  builder.define("TEAM", sizes.team());
  builder.define("ITEM_QUADS", sizes.item_quads());
  builder.define("PIECE_QUADS", kPieceDepth / 4);
  // Other devices run it only when forced to, and would take seconds longer to build it unrolled.
  builder.define("TILE_LOOP", scheduler.info().has_fast_local ? "UNROLL" : "ROLLED");
  builder.define("CAUSAL", step.causal);
  builder.define("SAFE", step.safe);
  builder.define("MASKED", masked);
  builder.define("Q_STORAGE", storage_of(operands[0], true));
  builder.define("K_STORAGE", storage_of(operands[1], true));
  builder.define("V_STORAGE", storage_of(operands[2], true));
  builder.define("RESULT_STORAGE", storage_of(operands.back(), true));
  if (masked) {
    builder.define("MASK_STORAGE", storage_of(operands[3], false));
    builder.define("MASK_HAS_ROWS", operands[3].strides()[kRowAxis] != 0);
  }
  for (size_t i = 0; i < operands.size(); ++i) builder.tensor(i, DType::UInt8);
  builder.indices({sizes.queries, sizes.keys, sizes.depth, sizes.width});
  const Dims& shape = operands[0].shape();
  for (const int64_t count : {ceil_div(sizes.queries, tile.rows), shape[2], shape[1]})
    builder.divisor(count);
  for (int i = 0; i < 4; ++i) builder.indices(operands[i].strides());  // Mask or not.
  builder.indices(operands.back().strides());

  BoundLaunch launch = builder.build(cl_source::attend);
  if (!launch.set_groups(tile.groups(sizes), tile.items(sizes.team()))) return nullptr;
  return builder.sequence({tile.name}, {launch});
}

// The tiles that are able to run, by their estimates, best first.
std::vector<std::pair<double, const Tile*>> rank_tiles(const DeviceInfo& device,
                                                       const Sizes& sizes) {
  std::vector<std::pair<double, const Tile*>> ranked;
  if (sizes.width > kMaxWidth || sizes.depth > kMaxTerms) return ranked;
  for (const Tile& tile : kTiles) {
    if (tile.fits(device, sizes.team()) && sizes.keys <= kMaxTerms * tile.keys)
      ranked.emplace_back(is_forced(tile.name) ? -1 : fused_seconds(device, sizes, tile), &tile);
  }
  std::ranges::sort(ranked);
  return ranked;
}

// Null if no tile can run.
std::unique_ptr<Kernel> build(Scheduler& scheduler, const Attend& step, const Operands& operands) {
  const Sizes sizes(operands);
  const Fingerprint problem =
      Fingerprint().add(sizes.heads, sizes.queries, sizes.keys, sizes.depth, sizes.width,
                        step.causal, operands.size(), operands[0].dtype());
  const auto ranked = rank_tiles(scheduler.info(), sizes);
  std::vector<std::string> names;
  for (const auto& [seconds, tile] : ranked) names.emplace_back(tile->name);
  return scheduler.tuning().build(problem, names, [&](size_t i) {
    return try_build(scheduler, step, operands, *ranked[i].second);
  });
}

}  // namespace

bool attends(Scheduler& scheduler, const Attend& step, Operands operands) {
  const DeviceInfo& device = scheduler.info();
  const Sizes sizes(operands);
  const bool masked = operands.size() == 5;
  const auto ranked = rank_tiles(device, sizes);
  const double limit =
      device.has_fast_local ? unfused_seconds(device, sizes, 1 + (masked || step.causal)) : 0;
  if (ranked.empty() || ranked[0].first >= limit) return false;
  // Only a build tells whether the driver allows the group size. It is of the operands as they will
  // have been cast.
  for (size_t i = 0; i < operands.size(); ++i) {
    const DType dtype = operands[i].dtype();
    if (dtype != DType::Float32 && dtype != DType::Float16 && (i != 3 || dtype != DType::Bool))
      operands[i].relayout(operands[i].info.packed_as(DType::Float32));
  }
  return build(scheduler, step, operands) != nullptr;
}

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Attend& step, Operands& operands) {
  if (auto kernel = build(scheduler, step, operands)) return kernel;
  fail(ErrorKind::Device, "no attention kernel fits ", scheduler.info().name);
}

std::vector<std::string_view> attention_tile_names(const DeviceInfo& device) {
  std::vector<std::string_view> names;
  for (const Tile& tile : kTiles) {
    if (tile.fits(device, kWideTeam)) names.push_back(tile.name);
  }
  return names;
}

}  // namespace tentacl::opencl
