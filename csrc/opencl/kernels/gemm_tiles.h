// The tiles that a matrix product can be cut into, and which should be fastest.
#pragma once

#include <string>
#include <vector>

#include "opencl/scheduler.h"

namespace tentacl::opencl {

// One running float32 sum of many more terms than this would miss the promised accuracy.
inline constexpr int64_t kRoundDepth = 512;

// A work-group computes rows x columns results. Each of its items computes a part of them, or with
// tensor cores each of its warps.
struct Tile {
  std::string_view name;
  int64_t rows, columns, part_rows, part_columns;
  // For portable tiles: the share of the device's peak when there is plenty of work, and the depth.
  double efficiency = 0;
  int64_t steps = 0;
  // For tensor cores; see cl/gemm_tensor.cl.
  int64_t stages = 0, slices = 0;

  bool uses_tensor_cores() const { return stages > 0; }
  int64_t parts() const { return rows / part_rows * (columns / part_columns); }
  int64_t items() const { return uses_tensor_cores() ? parts() * slices * 32 : parts(); }
  // One item works alone, with no local memory or barrier, in a group of any size.
  bool is_private() const { return items() == 1; }
  int64_t run(DType dtype) const { return uses_tensor_cores() ? 16 / size_of(dtype) : 4; }
  int64_t depth(DType dtype) const { return uses_tensor_cores() ? 8 * run(dtype) : steps; }
  int64_t local_bytes(DType dtype) const;
};

struct ProductSize {
  int64_t batch, rows, columns, depth;
  DType dtype;  // The factors'.
  bool is_bytes;
  // Whether tensor cores would have to read each factor an element at a time.
  bool gathers_rows, gathers_columns;
};

struct Tiling {
  const Tile* tile;
  int64_t splits, piece;  // The depth is summed in pieces, which are then added.
  double seconds;

  std::string name() const { return text(tile->name, "/", splits); }
};

// All that the device has room for, fastest first by estimate.
std::vector<Tiling> rank_tilings(Scheduler& scheduler, const ProductSize& size);

}  // namespace tentacl::opencl
