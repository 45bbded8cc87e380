#include "cpu/kernels/gemm.h"
#include "cpu/kernels/byte_products.h"

#include <cmath>

#include "cpu/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr double kProductsPerNanosecond = 2 * kVectorBytes;

bool varies_by_row(const TensorInfo& bias) {
  if (bias.shape[kColumnAxis] > 1) return bias.strides[kColumnAxis] == 0;
  return bias.strides[kRowAxis] != 0;
}

// For a few rows of a against a transposed b, as in a fully connected layer: both lie along the
// depth, so each result is a dot product, and b is read once with no packing.
template <class T, bool kNativeBytes = false>
class DotGemm final : public Kernel {
  using V = Vec<T>;

 public:
  DotGemm(const Operands& operands, const Gemm& step)
      : shape_(operands),
        epilogue_(step.activation),
        table_stride_(step.requantize.row_stride),
        accumulates_(step.accumulates),
        centers_(step.requantize.centers) {
    constexpr int64_t kTaskProducts = 32 << 10;
    task_columns_ =
        round_up(ceil_div(kTaskProducts, shape_.depth), kIsQuantized<T> ? kLanes<T> : kColumns);
    column_tasks_ = ceil_div(shape_.columns, task_columns_);
    threads_ = threads_for(double(operands.back().info.size()) * shape_.depth / kLanes<T>);
  }

  void run(const Address* operands) const override {
    parallel_for(shape_.batch.product() * column_tasks_, threads_, [&](int64_t task) {
      const Odometer item(shape_.batch, shape_.batch_strides, task / column_tasks_);
      const auto at = [&](size_t n) { return (operands[n] + item.offsets[n]).template host<T>(); };
      const int64_t first = task % column_tasks_ * task_columns_;
      const int64_t end = std::min(first + task_columns_, shape_.columns);
      auto* const c = reinterpret_cast<ResultOf<T>*>(at(shape_.result));
      if constexpr (kIsQuantized<T>) {
        centers_ ? multiply_bytes<true>(at(0), at(1), at(2), c, first, end)
                 : multiply_bytes<false>(at(0), at(1), at(2), c, first, end);
      } else {
        multiply(at(0), at(1), shape_.has_bias ? at(2) : nullptr, c, first, end);
      }
    });
  }

 private:
  static constexpr int kColumns = 4;

  void multiply(const T* a, const T* b, const T* biases, T* c, int64_t first, int64_t end) const {
    for (int64_t column = first; column < end; column += kColumns) {
      const int count = std::min<int64_t>(kColumns, end - column);
      for (int64_t row = 0; row < shape_.rows; ++row) {
        const auto sums =
            dots<false>(a + row * shape_.a.row, b + column * shape_.b.column, count, V{});
        T* const to = c + row * shape_.c.row + column;
        for (int i = 0; i < count; ++i) {
          T value = biases ? sums[i] + biases[shape_.bias_per_row ? row : column + i] : sums[i];
          if (accumulates_) value += to[i];
          to[i] = epilogue_.clamps ? clamp(value, epilogue_.low, epilogue_.high) : value;
        }
      }
    }
    if constexpr (std::is_floating_point_v<T>) {
      std::byte* scratch = thread_scratch(epilogue_.scratch_bytes());
      epilogue_.begin(scratch);
      epilogue_.finish(scratch, c + first, shape_.rows, shape_.c.row, end - first);
    }
  }

  // Sums are requantised a whole vector at a time.
  template <bool kCenters>
  void multiply_bytes(const T* a, const T* b, const T* table, uint8_t* c, int64_t first,
                      int64_t end) const {
    const Vec<T> center = splat(four_of(table[Requantize::Padding * table_stride_]));
    for (int64_t column = first; column < end; column += kLanes<T>) {
      const int count = std::min<int64_t>(kLanes<T>, end - column);
      const Requantizer requantizer(table + column, table_stride_, count);
      for (int64_t row = 0; row < shape_.rows; ++row) {
        T sums[kLanes<T>] = {};
        for (int i = 0; i < count; i += kColumns)
          store(sums + i, dots<kCenters>(a + row * shape_.a.row, b + (column + i) * shape_.b.column,
                                         count - i, center));
        requantizer.store(c + row * shape_.c.row + column, load(sums) + load(table + column, count),
                          count);
      }
    }
  }

  // Sums in two levels, which keeps the rounding error of a long product small.
  template <bool kCenters>
  TENTACL_INLINE Vec<T, kColumns> dots(const T* a, const T* b, int count, V center) const {
    constexpr int64_t kPiece = 256 * kLanes<T>;
    const T* columns[kColumns];
    unroll<kColumns>(
        [&](auto i) { columns[i] = b + std::min<int>(i, count - 1) * shape_.b.column; });
    Vec<T> totals[kColumns] = {};
    for (int64_t k = 0; k < shape_.depth; k += kPiece) {
      Vec<T> sums[kColumns] = {}, shares[kColumns] = {};
      for_each_vector<kLanes<T>>(std::min(kPiece, shape_.depth - k),
                                 [&](int64_t j, auto lanes) TENTACL_LAMBDA {
                                   const Vec<T> x = load(a + k + j, lanes);
                                   unroll<kColumns>([&](auto i) TENTACL_LAMBDA {
                                     const Vec<T> y = load(columns[i] + k + j, lanes);

                                     sums[i] = add_product<kNativeBytes>(x, y, sums[i]);
                                     if (kCenters)
                                       shares[i] = add_product<kNativeBytes>(center, y, shares[i]);
                                   });
                                 });
      unroll<kColumns>([&](auto i) TENTACL_LAMBDA { totals[i] += sums[i] - shares[i]; });
    }
    Vec<T, kColumns> result;
    unroll<kColumns>([&](auto i) TENTACL_LAMBDA { result[int(i)] = sum_of_lanes(totals[i]); });
    return result;
  }

  const GemmShape shape_;
  const Epilogue<T> epilogue_;
  const int64_t table_stride_;
  const bool accumulates_, centers_;
  int64_t task_columns_, column_tasks_;
  Threads threads_;
};

}  // namespace

GemmShape::GemmShape(const Operands& operands) : result(operands.size() - 1) {
  const auto strides_of = [&](size_t i) {
    return Strides{operands[i].strides()[kRowAxis], operands[i].strides()[kColumnAxis]};
  };
  batch = operands[result].shape().first(Gemm::kBatchRank);
  rows = operands[result].shape()[kRowAxis];
  columns = operands[result].shape()[kColumnAxis];
  depth = operands[0].shape()[kColumnAxis];
  a = strides_of(0);
  b = strides_of(1);
  c = strides_of(result);
  has_bias = result == 3;
  bias_per_row = has_bias && varies_by_row(operands[2].info);
  for (const Operand& operand : operands) {
    batch_strides.push_back(operand.strides().first(Gemm::kBatchRank));
    for (int64_t& stride : batch_strides.back()) stride *= size_of(operand.dtype());
  }
}

Blocking choose_blocking(const GemmShape& shape, int element_size, int64_t depth_unit,
                         bool streamed) {
  const int64_t width = kTileVectors * kVectorBytes / element_size, items = shape.batch.product();
  const double products = double(shape.rows) * shape.columns * shape.depth;
  Blocking best{};
  // Few rows still cost a pass over b, and a small product the time to set it up.
  constexpr double kRowsToReadB = 8, kSetupProducts = 2000;
  best.threads =
      threads_for(items * (products + kRowsToReadB * shape.columns * shape.depth + kSetupProducts) /
                  kProductsPerNanosecond);

  // Streaming reads a few rows of b at a time, each for long enough that prefetchers follow.
  // The pieces are added one by one, so there must not be too many.
  constexpr int64_t kMostStreamedPieces = 512, kMostStreams = 512;
  const int64_t least_streams = shape.rows <= 2 ? 4 * shape.rows : 32;
  const int64_t stream_depth =
      std::clamp(ceil_div(shape.depth, kMostStreamedPieces), least_streams, kMostStreams);
  constexpr int64_t kMostDepthBytes = 2048, kMostPanels = 64;
  const int64_t max_depth =
      streamed && shape.columns > width ? stream_depth : kMostDepthBytes / element_size;
  best.depth = even_piece(shape.depth, max_depth, depth_unit);
  const int64_t panels = ceil_div(shape.columns, width);
  const int64_t fitting = l2_bytes() / 2 / (best.depth * width * element_size);
  const int64_t max_panels = std::clamp<int64_t>(fitting, 1, std::min(panels, kMostPanels));

  // Splitting rows repeats the packing of b, and splitting columns repeats the reading of a. These
  // are their costs, in rows and in columns of the product.
  constexpr double kPackRows = 12, kFetchColumns = 12;
  // Layers before and after deal their rows among the threads. Rows that several threads share
  // here have to cross between their caches, which costs about this many columns. That is worth
  // avoiding only if each thread's cache can hold all of b.
  const bool is_b_small = shape.depth * shape.columns * element_size <= l2_bytes() / 4;
  constexpr double kCrossingColumnsOfA = 40, kCrossingColumnsOfC = 20;
  const double shared_columns =
      is_b_small ? kCrossingColumnsOfA + kCrossingColumnsOfC * shape.columns / shape.depth : 0;
  constexpr int64_t kMostRowTasksPerThread = 8;
  constexpr double kHeldUpShare = 0.1;  // Of a task.
  double best_cost = INFINITY;
  for (int64_t row_tasks = 1;
       row_tasks <= (best.threads == 1 ? 1 : kMostRowTasksPerThread * best.threads); ++row_tasks) {
    for (int64_t task_panels = max_panels; task_panels >= 1; --task_panels) {
      const int64_t rows = round_up(ceil_div(shape.rows, row_tasks), kTileRows);
      const int64_t columns = std::min(task_panels * width, shape.columns);
      const int64_t down = ceil_div(shape.rows, rows), across = ceil_div(panels, task_panels);
      const double total =
          items * (shape.rows + down * kPackRows) * (shape.columns + across * kFetchColumns);
      const double largest = (std::min(rows, shape.rows) + kPackRows) * (columns + kFetchColumns);
      const double rounds = ceil_div(items * down * across, best.threads);
      // Small tasks also let a thread make up for another that is held up, but streams must be
      // long.
      const double cost =
          (total / best.threads + rounds * largest) / 2 +
          (best.threads > 1 && !(streamed && shape.rows == 1) ? kHeldUpShare * largest : 0) +
          (items * down % best.threads ? std::min(rows, shape.rows) * shared_columns : 0);
      if (cost >= best_cost) continue;
      best_cost = cost;
      best.task_rows = rows;
      best.task_columns = task_panels * width;
      best.row_tasks = down;
      best.column_tasks = across;
    }
  }
  constexpr double kTaskProducts = 64 << 10;
  best.batch_per_task = std::max(1.0, kTaskProducts / (products + kSetupProducts));
  best.tasks = ceil_div(items, best.batch_per_task) * best.row_tasks * best.column_tasks;
  return best;
}

std::unique_ptr<Kernel> make_kernel(const Gemm& gemm, Operands& operands) {
  Operand& c = operands.back();
  if (!c.info.is_unit(kColumnAxis)) c.relayout({c.shape(), c.dtype()});
  if (operands.size() == 4) {
    Operand& bias = operands[2];
    const int axis = varies_by_row(bias.info) ? kRowAxis : kColumnAxis;
    if (!bias.info.is_unit(axis)) {
      Dims shape = bias.info.unbroadcast().shape;
      shape[axis] = bias.shape()[axis];
      bias.relayout(TensorInfo(shape, bias.dtype()).broadcast_to(bias.shape()));
    }
  }
  const GemmShape shape(operands);
  const int lanes = kVectorBytes / size_of(c.dtype());
  const Requantize& bytes = gemm.requantize;
  const bool needs_tiles =
      bytes && (bytes.flips || bytes.has_weight_zero || size_of(c.dtype()) > 1);
  constexpr int64_t kMostDotRows = 3;  // Or columns. With more, packing b pays.
  const auto variant = choose_variant({
      {"gemm.dot", shape.a.column == 1 && shape.b.row == 1 && !needs_tiles,
       gemm.requantize.centers ||
           (std::min(shape.rows, shape.columns) <= kMostDotRows && shape.depth >= 2 * lanes)},
      {"gemm.streamed", !gemm.requantize && shape.b.column == 1, shape.rows <= 2 * kTileRows},
      {"gemm.packed", !gemm.requantize.centers, true},
  });
  return with_product_type(gemm.requantize, c.dtype(), [&]<class T>(T) {
    if constexpr (kIsQuantized<T> && kBuildsNativeBytes) {
      if (variant == "gemm.dot" && has_native_bytes())
        return make_variant<DotGemm<T, true>>(variant, operands, gemm);
    }
    if (variant == "gemm.dot") return make_variant<DotGemm<T>>(variant, operands, gemm);
    return make_variant<BlockedGemm<T>>(variant, operands, gemm, variant == "gemm.streamed");
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
