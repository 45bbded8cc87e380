// The blocked, threaded matrix product. A convolution is the same product with another way of
// fetching one factor.
//
// A task owns a range of rows and a block of columns. For each piece of the depth it packs its
// block of b into panels that stay in L2, then passes each group of kTileRows rows of a, which
// stays in L1, over all of them. Tasks share nothing, so there are no barriers.
#pragma once

#include <unordered_map>

#include "core/thread_pool.h"
#include "cpu/backend.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/byte_products.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/gemm_tile.h"
#include "cpu/kernels/odometer.h"
#include "ops/backend.h"

namespace tentacl::cpu::TENTACL_ISA {

// The operands of a Gemm primitive, in the terms that its kernels use. c lies along its rows, and a
// bias along the one axis that it varies in.
struct GemmShape {
  explicit GemmShape(const Operands& operands);

  struct Strides {
    int64_t row, column;
  };
  Dims batch;
  std::vector<Dims> batch_strides;  // Per operand, in bytes.
  int64_t rows, columns, depth;
  Strides a, b, c;
  bool has_bias, bias_per_row;
  size_t result;  // The position of c among the operands.
};

struct Blocking {
  int64_t depth, task_rows, task_columns;
  int64_t row_tasks, column_tasks, batch_per_task, tasks;
  Threads threads;
};

// `depth_unit` divides each piece of the depth.
Blocking choose_blocking(const GemmShape& shape, int element_size, int64_t depth_unit,
                         bool streamed);

template <class T>
class BlockedGemm : public Kernel {
 public:
  // A streamed product has so few rows that packing b would not pay, and reads it in place.
  // Bytes cannot hold a partial sum, so a quantised depth is one piece.
  BlockedGemm(const Operands& operands, const Gemm& step, bool streamed = false,
              int64_t depth_unit = 1)
      : shape_(operands),
        blocking_(choose_blocking(shape_, sizeof(T), kIsQuantized<T> ? shape_.depth : depth_unit,
                                  streamed)),
        epilogue_(step.activation),
        streamed_(streamed),
        has_padding_(step.requantize.has_padding),
        has_weight_zero_(step.requantize.has_weight_zero),
        result_step_(size_of(operands.back().dtype()) / sizeof(ResultOf<T>)),
        group_rows_(rows_in_group()) {
    tile_.accumulates = step.accumulates;
    tile_.c_stride = shape_.c.row * result_step_;
    tile_.result = operands.back().dtype();
    tile_.flip = step.requantize.flips ? 0x80808080 : 0;
    tile_.low = epilogue_.low;
    tile_.high = epilogue_.high;
    tile_.table_stride = step.requantize.row_stride;
    tile_.has_native_bytes = kIsQuantized<T> && has_native_bytes();
    if (kIsQuantized<T> && !tile_.has_native_bytes) variants.push_back("bytes.widened");
  }

  void prepare(std::span<const ConstantSource> sources) override {
    if (!sources[1].constant || streamed_) return;
    Odometer item(shape_.batch, shape_.batch_strides, 0);
    for (int64_t i = 0; i < shape_.batch.product(); ++i, item.advance()) {
      const Address b = sources[1].address + item.offsets[1];
      Buffer& panels = sources[1].constant->packings[Fingerprint().add(
          kWidth, kLanes<T>, sizeof(T), b.offset, shape_.depth, shape_.columns, shape_.b.row,
          shape_.b.column)];
      if (!panels) panels = packed(b.host<T>());
      prepared_[item.offsets[1]] = panels;
    }
  }

  void run(const Address* operands) const override {
    parallel_for(blocking_.tasks, blocking_.threads,
                 [&](int64_t task) { run_task(operands, task); });
  }

 protected:
  static constexpr int64_t kWidth = kPanelWidth<T>, kMostRows = 8 * kTallRows;

  // Part of a factor: a piece of the depth, for some rows of a or some columns of b.
  struct Piece {
    int64_t k, depth, first, count;
    // Between the rows of a panel.
    int64_t panel_stride() const { return round_up(count, kLanes<T>); }
  };
  // Where rows can be gathered. Each has a vector to spare.
  struct Gathering {
    Block<T> rows;
    T padding;
  };

  bool has_bias() const { return shape_.has_bias; }
  int gathered_rows() const { return shape_.columns <= kLanes<T> ? kTallRows : kTileRows; }

  // In elements, if fetch_rows needs more than kTallRows rows.
  virtual int64_t room_to_gather() const { return 0; }

  // Finds the piece's rows of a, or the first of them, in place or by gathering.
  virtual Rows<T> fetch_rows(const T* a, Piece piece, Gathering into) const {
    a += piece.first * shape_.a.row + piece.k * shape_.a.column;
    if (shape_.a.column == 1) return {a, shape_.a.row, int(piece.count), piece.depth};
    const int count = std::min<int64_t>(piece.count, gathered_rows());
    copy_block(into.rows, {a, shape_.a.row, shape_.a.column}, count, piece.depth);
    return {into.rows.data, into.rows.row_stride, count, piece.depth};
  }

  // Copies up to kWidth columns of b into a panel.
  virtual void fill_panel(const T* b, Piece piece, T* panel) const {
    b += piece.k * shape_.b.row + piece.first * shape_.b.column;
    copy_block<T>({panel, piece.panel_stride(), 1}, {b, shape_.b.row, shape_.b.column}, piece.depth,
                  piece.count);
  }

 private:
  // Short tiles are called for many rows at once, while those and their results stay in L1.
  int64_t rows_in_group() const {
    constexpr int64_t kGroupBytes = 16 << 10;
    const int64_t row_bytes = (blocking_.depth + blocking_.task_columns) * sizeof(T);
    return std::clamp<int64_t>(kGroupBytes / row_bytes / kTallRows * kTallRows, gathered_rows(),
                               kMostRows);
  }

  int64_t panel_columns(int64_t column) const { return std::min(kWidth, shape_.columns - column); }

  Buffer packed(const T* b) const {
    const Buffer panels =
        backend().allocate(shape_.depth * round_up(shape_.columns, kLanes<T>) * sizeof(T));
    parallel_for(ceil_div(shape_.columns, kWidth), thread_count(), [&](int64_t panel) {
      pack_panel(b, {0, shape_.depth, panel * kWidth, panel_columns(panel * kWidth)},
                 static_cast<T*>(panels.get()) + panel * kWidth * shape_.depth);
    });
    return panels;
  }

  void pack_panel(const T* b, Piece piece, T* panel) const {
    clear_spare_lanes(panel, piece.depth, piece.count);
    fill_panel(b, piece, panel);
  }

  struct Scratch {
    T* panels;
    Block<T> rows;
    std::byte* epilogue;
  };

  void run_task(const Address* operands, int64_t task) const {
    const int64_t panel_size = blocking_.depth * (streamed_ ? kWidth : blocking_.task_columns);
    // An odd number of cache lines keeps the rows in different sets.
    constexpr int64_t kLine = 64 / sizeof(T);
    const int64_t row_stride = ((ceil_div(blocking_.depth, kLine) + 1) | 1) * kLine;
    const int64_t gathered = std::max(kTallRows * row_stride, round_up(room_to_gather(), kLine));
    const int64_t own_bytes = (panel_size + gathered) * sizeof(T);
    std::byte* memory = thread_scratch(own_bytes + epilogue_.scratch_bytes());
    T* panels = reinterpret_cast<T*>(memory);
    const Scratch scratch{panels, {panels + panel_size, row_stride, 1}, memory + own_bytes};
    epilogue_.begin(scratch.epilogue);

    const int64_t column = task % blocking_.column_tasks * blocking_.task_columns;
    task /= blocking_.column_tasks;
    const int64_t row = task % blocking_.row_tasks * blocking_.task_rows;
    const int64_t first = task / blocking_.row_tasks * blocking_.batch_per_task;
    const int64_t last = std::min(first + blocking_.batch_per_task, shape_.batch.product());
    Odometer item(shape_.batch, shape_.batch_strides, first);
    for (int64_t i = first; i < last; ++i, item.advance()) {
      const auto at = [&](size_t n) { return (operands[n] + item.offsets[n]).template host<T>(); };
      const void* packed = prepared_.empty() ? nullptr : prepared_.at(item.offsets[1]).get();
      run_block({at(0), at(1), shape_.has_bias ? at(2) : nullptr, static_cast<const T*>(packed),
                 reinterpret_cast<ResultOf<T>*>(at(shape_.result))},
                row, column, scratch);
    }
  }

  struct Item {
    const T *a, *b, *bias, *prepared;
    ResultOf<T>* c;
  };

  void run_block(const Item& item, int64_t first_row, int64_t first_column,
                 const Scratch& scratch) const {
    const int64_t end_row = std::min(first_row + blocking_.task_rows, shape_.rows);
    const int64_t end_column = std::min(first_column + blocking_.task_columns, shape_.columns);
    Tile<T> tile = tile_;
    Gathering gathering{scratch.rows, 0};
    [[maybe_unused]] T row_terms[kMostRows];
    if constexpr (kIsQuantized<T>) {
      const T zero = has_padding_ ? item.bias[Requantize::Padding * tile.table_stride] : 0;
      gathering.padding = four_of(zero) ^ tile.flip;
    }
    for (int64_t k = 0; k < shape_.depth; k += blocking_.depth) {
      const int64_t depth = std::min(blocking_.depth, shape_.depth - k);
      const bool finishes = k + depth == shape_.depth;
      if constexpr (!kIsQuantized<T>) {
        if (streamed_ && shape_.rows == 1 && shape_.a.column == 1 && k > 0 && !finishes &&
            shape_.columns > kWidth) {
          add_row_product(item.c + first_column, item.a + k,
                          item.b + k * shape_.b.row + first_column, shape_.b.row, depth,
                          end_column - first_column);
          continue;
        }
      }
      tile.accumulates |= k > 0;
      tile.clamps = finishes && epilogue_.clamps;
      for (int64_t row = first_row; row < end_row; row += tile.a.count) {
        tile.a =
            fetch_rows(item.a, {k, depth, row, std::min(group_rows_, end_row - row)}, gathering);
        if constexpr (kIsQuantized<T>) {
          if (has_weight_zero_) {
            sum_rows(tile, row_terms);
            for (int i = 0; i < tile.a.count; ++i)
              row_terms[i] *= -item.bias[Requantize::WeightZero * tile.table_stride];
            tile.row_bias = row_terms;
          }
        }
        ResultOf<T>* const c = item.c + row * tile.c_stride;
        for (int64_t column = first_column; column < end_column; column += kWidth) {
          const Piece piece{k, depth, column, panel_columns(column)};
          tile.b_stride = piece.panel_stride();
          if (item.prepared) {
            tile.b = item.prepared + column * shape_.depth + k * tile.b_stride;
          } else if (streamed_ && piece.count == tile.b_stride) {
            tile.b = item.b + k * shape_.b.row + column;
            tile.b_stride = shape_.b.row;
          } else {
            T* panel = scratch.panels + (streamed_ ? 0 : (column - first_column) * depth);
            if (row == first_row) pack_panel(item.b, piece, panel);
            tile.b = panel;
          }
          tile.c = c + column * result_step_;
          tile.columns = piece.count;
          if (finishes && item.bias && shape_.bias_per_row) tile.row_bias = item.bias + row;
          if (finishes && item.bias && !shape_.bias_per_row) tile.column_bias = item.bias + column;
          multiply_tile(tile);
        }
        if constexpr (std::is_floating_point_v<T>) {
          if (finishes)
            epilogue_.finish(scratch.epilogue, c + first_column, tile.a.count, shape_.c.row,
                             end_column - first_column);
        }
      }
    }
  }

  const GemmShape shape_;
  const Blocking blocking_;
  const Epilogue<T> epilogue_;
  const bool streamed_, has_padding_, has_weight_zero_;
  const int64_t result_step_, group_rows_;
  Tile<T> tile_{};  // What all tiles have in common.
  // After prepare(): each distinct b, by its offset, as panels over the whole depth.
  std::unordered_map<int64_t, Buffer> prepared_;
};

}  // namespace tentacl::cpu::TENTACL_ISA
