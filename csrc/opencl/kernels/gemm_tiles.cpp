#include "opencl/kernels/gemm_tiles.h"

#include <cmath>
#include <utility>

#include "opencl/kernels/costs.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

// Few tiles for tensor cores, since each program takes half a second to build.
constexpr Tile kTiles[] = {
    {"gemm.128x128", 128, 128, 8, 8, 0.65, 8},
    {"gemm.128x64", 128, 64, 8, 8, 0.66, 16},
    {"gemm.64x128", 64, 128, 8, 8, 0.66, 16},
    {"gemm.64x64", 64, 64, 8, 4, 0.60, 16},
    {"gemm.128x32", 128, 32, 8, 4, 0.52, 16},
    {"gemm.64x32", 64, 32, 4, 4, 0.42, 16},
    {"gemm.32x32", 32, 32, 4, 4, 0.40, 16},
    {"gemm.private", 4, 4, 4, 4, 0.10, 4},
    {.name = "gemm.tensor128x128",
     .rows = 128,
     .columns = 128,
     .part_rows = 64,
     .part_columns = 64,
     .stages = 3,
     .slices = 1},
    {.name = "gemm.tensor128x64",
     .rows = 128,
     .columns = 64,
     .part_rows = 64,
     .part_columns = 32,
     .stages = 3,
     .slices = 1},
    {.name = "gemm.tensor128x32",
     .rows = 128,
     .columns = 32,
     .part_rows = 32,
     .part_columns = 32,
     .stages = 2,
     .slices = 1},
    {.name = "gemm.tensor64x32",
     .rows = 64,
     .columns = 32,
     .part_rows = 32,
     .part_columns = 32,
     .stages = 4,
     .slices = 2},
    {.name = "gemm.tensor32x32",
     .rows = 32,
     .columns = 32,
     .part_rows = 32,
     .part_columns = 32,
     .stages = 6,
     .slices = 4},
};

bool fits(Scheduler& scheduler, const Tile& tile, DType dtype) {
  if (tile.uses_tensor_cores())
    return tile.local_bytes(dtype) <= scheduler.tensor_cores().local_bytes;
  const DeviceInfo& device = scheduler.info();
  return tile.is_private() ||
         (tile.items() <= device.max_group_size && tile.local_bytes(dtype) <= device.local_bytes);
}

bool suits(const Tile& tile, const ProductSize& size) {
  if (!tile.uses_tensor_cores()) return true;
  // Float32 has two sets of sums, for which the largest parts leave no registers.
  if (size.dtype == DType::Float32) return tile.part_rows * tile.part_columns <= 64 * 32;
  return size.is_bytes ? !is_forced("bytes.widened") : size.dtype == DType::Float16;
}

double group_count(const ProductSize& size, const Tiling& tiling) {
  return double(size.batch) * ceil_div(size.rows, tiling.tile->rows) *
         ceil_div(size.columns, tiling.tile->columns) * tiling.splits;
}

bool is_possible(const ProductSize& size, const Tiling& tiling) {
  const Tile& tile = *tiling.tile;
  if (!tile.uses_tensor_cores()) return tiling.piece <= kRoundDepth * kRoundDepth;
  const double groups = group_count(size, tiling);
  return tiling.piece <= kRoundDepth * tile.depth(size.dtype) &&
         (tiling.splits == 1 ||
          (groups <= TensorCores::kMaxGroups &&
           groups * tile.rows * tile.columns * sizeof(float) <= TensorCores::kPartialBytes));
}

double portable_seconds(const DeviceInfo& device, const ProductSize& size, const Tiling& tiling) {
  // Starting and finishing a tile costs as much as this much depth.
  constexpr double kOverheadDepth = 32, kFlopsPerPartialSum = 250;
  const Tile& tile = *tiling.tile;
  if (tile.is_private() && !device.has_fast_local && tiling.splits == 1) return 0;
  const double per_unit = std::ceil(group_count(size, tiling) / device.compute_units);
  const double fill = unit_fill(per_unit * tile.items());
  const double flops = 2 * per_unit * device.compute_units * tile.rows * tile.columns *
                       (tiling.piece + kOverheadDepth) * (size.is_bytes ? 4 : 1);
  const double partial_sums = double(size.batch) * size.rows * size.columns * tiling.splits;
  // 64-bit sums take twice the registers.
  const bool spills = size_of(size.dtype) == 8 && tile.part_rows * tile.part_columns > 32;
  return flops / (device.flops * tile.efficiency * fill) * (spills ? 4 : 1) +
         (tiling.splits > 1 ? kLaunchCost + partial_sums * kFlopsPerPartialSum / device.flops : 0);
}

// The constants are cycles of a compute unit, fitted to the layers of three models on an H100.
double tensor_seconds(const DeviceInfo& device, const ProductSize& size, const Tiling& tiling) {
  constexpr double kPerSum = 0.14, kPerSplitSum = 0.55, kPerLine = 2.1, kPerGatheredLine = 9;
  constexpr double kStepLatency = 140, kPerResult = 0.26, kPerGroup = 520;
  constexpr double kMeeting = 2400, kPerPartialSum = 0.086;
  const Tile& tile = *tiling.tile;
  const double area = tile.rows * tile.columns, steps = tiling.piece / tile.depth(size.dtype);
  const double per_unit = std::ceil(group_count(size, tiling) / device.compute_units);
  const double gathered = size.gathers_rows * tile.rows + size.gathers_columns * tile.columns;
  const double step = area * (size.dtype == DType::Float32 ? kPerSplitSum : kPerSum) /
                          std::max(device.tensor_speedup, 1.0) +
                      (tile.rows + tile.columns) * kPerLine +
                      gathered * kPerGatheredLine * tile.run(size.dtype) / 4;
  double cycles = per_unit * (steps * step + area * kPerResult + kPerGroup) + steps * kStepLatency;
  if (tiling.splits > 1) cycles += kMeeting + area * (tiling.splits + per_unit) * kPerPartialSum;
  constexpr double kFlopsPerCycle = 256;
  return cycles * kFlopsPerCycle * device.compute_units / device.flops;
}

}  // namespace

int64_t Tile::local_bytes(DType dtype) const {
  if (uses_tensor_cores())
    return std::max(stages * (rows + columns) * 128, slices * rows * (columns + 8) * 4);
  return 2 * steps * (rows + columns + 8) * std::max(size_of(dtype), 4);
}

std::vector<Tiling> rank_tilings(Scheduler& scheduler, const ProductSize& size) {
  constexpr int64_t kMinDepth = 64;
  const DeviceInfo& device = scheduler.info();
  const int64_t fewest = std::max<int64_t>(ceil_div(size.depth, kRoundDepth * kRoundDepth),
                                           is_forced("gemm.split") ? 2 : 1);
  std::vector<Tiling> tilings, forced;
  for (const Tile& tile : kTiles) {
    if (!suits(tile, size) || !fits(scheduler, tile, size.dtype)) continue;
    int64_t previous = 0;
    for (int64_t splits = fewest;
         splits == fewest || (splits * kMinDepth <= size.depth && splits <= kRoundDepth);
         splits += 1 + splits / 4) {
      const int64_t piece = round_up(ceil_div(size.depth, splits), tile.depth(size.dtype));
      Tiling tiling{&tile, ceil_div(size.depth, piece), piece};
      if (std::exchange(previous, tiling.splits) == tiling.splits || !is_possible(size, tiling))
        continue;
      tiling.seconds =
          (tile.uses_tensor_cores() ? tensor_seconds : portable_seconds)(device, size, tiling);
      (is_forced(tile.name) ? forced : tilings).push_back(tiling);
    }
  }
  for (auto* list : {&forced, &tilings}) std::ranges::stable_sort(*list, {}, &Tiling::seconds);
  tilings.insert(tilings.begin(), forced.begin(), forced.end());
  return tilings;
}

std::vector<std::string_view> gemm_tile_names(Scheduler& scheduler) {
  std::vector<std::string_view> names;
  for (const Tile& tile : kTiles) {
    if (fits(scheduler, tile, DType::Float32)) names.push_back(tile.name);
  }
  return names;
}

}  // namespace tentacl::opencl
