// Cuts operands of one shape into tiles of their last two axes, and deals those into tasks.
#pragma once

#include "cpu/kernels/odometer.h"

namespace tentacl::cpu::TENTACL_ISA {

// About as many elements as a task of simple work should have: enough to hide its own cost, and
// few enough to keep the threads level.
inline int64_t task_elements(int64_t count, int threads) {
  constexpr int64_t kMost = 64 << 10, kUnit = 512;
  return round_up(ceil_div(count, threads * ceil_div(count, threads * kMost)), kUnit);
}

class TileGrid {
 public:
  struct Layout {
    int size;  // Of an element, which the strides count.
    int64_t row_stride, column_stride;

    bool is_contiguous(int64_t rows, int64_t columns) const {
      return column_stride == 1 && (rows == 1 || row_stride == columns);
    }
  };

  // The most that a tile has of each.
  struct TileShape {
    int64_t rows, columns;
  };

  // At most `area` elements, and as wide as `least_rows` allows.
  static TileShape widest_tile(const Operands& operands, int64_t area, int64_t least_rows = 1) {
    const Dims& shape = operands.back().shape();
    const int64_t rows = shape.size() == 1 ? 1 : shape[shape.size() - 2];
    const int64_t columns = std::min(shape.back(), area / std::min(rows, least_rows));
    return {area / columns, columns};
  }

  TileGrid(Operands operands, TileShape tile, int threads) {
    for (Operand& operand : operands) {
      if (operand.rank() == 1) operand = operand.with_axis(0);
    }
    tiles_ = operands.back().shape();
    const int down = tiles_.size() - 2, along = down + 1;
    rows_ = tiles_[down];
    columns_ = tiles_[along];
    tile_columns_ = std::min(columns_, tile.columns);
    tile_rows_ = std::min(rows_, tile.rows);
    tiles_[down] = ceil_div(rows_, tile_rows_);
    tiles_[along] = ceil_div(columns_, tile_columns_);
    count_ = tiles_.product();
    tasks_ = std::min(count_, ceil_div(operands.back().info.size(),
                                       task_elements(operands.back().info.size(), threads)));
    per_task_ = ceil_div(count_, tasks_);
    tasks_ = ceil_div(count_, per_task_);
    for (const Operand& operand : operands) {
      Dims steps = operand.strides();
      layouts.push_back({size_of(operand.dtype()), steps[down], steps[along]});
      steps[down] *= tile_rows_;
      steps[along] *= tile_columns_;
      for (int64_t& step : steps) step *= layouts.back().size;
      steps_.push_back(steps);
    }
  }

  int64_t tasks() const { return tasks_; }
  int64_t tile_area() const { return tile_rows_ * tile_columns_; }

  // Calls body(offsets, rows, columns), with each operand's offset in bytes.
  template <class Body>
  void for_each_tile(int64_t task, const Body& body) const {
    const int down = tiles_.size() - 2;
    Odometer tile(tiles_, steps_, task * per_task_);
    for (int64_t left = std::min(per_task_, count_ - task * per_task_); left > 0; --left) {
      body(tile.offsets.data(), std::min(tile_rows_, rows_ - tile.index[down] * tile_rows_),
           std::min(tile_columns_, columns_ - tile.index.back() * tile_columns_));
      if (left > 1) tile.advance();
    }
  }

  std::vector<Layout> layouts;

 private:
  int64_t rows_, columns_, tile_rows_, tile_columns_, count_, tasks_, per_task_;
  Dims tiles_;
  std::vector<Dims> steps_;
};

}  // namespace tentacl::cpu::TENTACL_ISA
