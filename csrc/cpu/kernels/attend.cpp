// Attention in one pass. A task packs one head's keys and values into panels, and then takes its
// queries a block at a time, so that their scores never leave the cache.
#include "cpu/kernels/gemm_tile.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/softmax.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr int N = kLanes<float>;

// The second factor of a product, as panels over its whole depth.
class Factor {
 public:
  explicit Factor(const TensorInfo& info)
      : depth(info.shape[kRowAxis]),
        columns(info.shape[kColumnAxis]),
        row_stride_(info.strides[kRowAxis]),
        column_stride_(info.strides[kColumnAxis]) {}

  int64_t size() const { return depth * round_up(columns, N); }

  void pack(const float* b, float* panels) const {
    for (int64_t column = 0; column < columns; column += kWidth) {
      const int64_t count = std::min(kWidth, columns - column);
      float* const panel = panels + column * depth;
      clear_spare_lanes(panel, depth, count);
      copy_block<float>({panel, round_up(count, N), 1},
                        {b + column * column_stride_, row_stride_, column_stride_}, depth, count);
    }
  }

  // The first `wanted` columns of c = a @ b.
  void multiply(Block<const float> a, int rows, const float* panels, Block<float> c,
                int64_t wanted) const {
    Tile<float> tile{.c_stride = c.row_stride};
    for (int64_t k = 0; k < depth; k += kPieceDepth) {
      tile.a = {a.data + k, a.row_stride, rows, std::min(kPieceDepth, depth - k)};
      tile.accumulates = k > 0;
      for (int64_t column = 0; column < wanted; column += kWidth) {
        tile.columns = std::min(kWidth, wanted - column);
        tile.b_stride = round_up(std::min(kWidth, columns - column), N);
        tile.b = panels + column * depth + k * tile.b_stride;
        tile.c = c.data + column;
        multiply_tile(tile);
      }
    }
  }

  const int64_t depth, columns;

 private:
  static constexpr int64_t kWidth = kPanelWidth<float>, kPieceDepth = 256;
  const int64_t row_stride_, column_stride_;
};

class Attention final : public Kernel {
  using V = Vec<float>;

 public:
  Attention(const Attend& step, const Operands& operands)
      : step_(step),
        batch_(operands[0].shape().first(kRowAxis)),
        keys_(operands[1].info.transposed()),
        values_(operands[2].info),
        queries_(operands[0].shape()[kRowAxis]),
        pitch_(round_up(keys_.columns, N) + N),
        result_(operands.size() - 1),
        mask_is_boolean_(operands[3].dtype() == DType::Bool) {
    for (const Operand& operand : operands) {
      row_strides_.push_back(operand.strides()[kRowAxis]);
      batch_strides_.push_back(operand.strides().first(kRowAxis));
      for (int64_t& stride : batch_strides_.back()) stride *= size_of(operand.dtype());
    }
    constexpr int64_t kBlockScores = 4 << 10, kLeastTaskRows = 4 * kTallRows;
    // A score's share of the softmax takes as long as this many products.
    constexpr int64_t kSoftmaxProducts = 32, kProductsPerNanosecond = 8 * N;
    const int64_t items = batch_.product(),
                  terms = keys_.depth + values_.columns + kSoftmaxProducts;
    threads_ =
        threads_for(double(items) * queries_ * keys_.columns * terms / kProductsPerNanosecond);
    constexpr int64_t kLeastBlockRows = 2 * kTallRows, kMostBlockRows = 8 * kTallRows;
    block_rows_ =
        std::clamp(kBlockScores / pitch_ / kTallRows * kTallRows, kLeastBlockRows, kMostBlockRows);
    // Each part of a head packs it again, so heads are cut only to keep the threads level.
    constexpr int64_t kTasksPerThread = 4;
    const int64_t parts = items % threads_ == 0 ? 1 : ceil_div(kTasksPerThread * threads_, items);
    // And so that a task stays short enough to be interrupted after it.
    constexpr int64_t kMostTaskProducts = 1 << 30;
    const int64_t rows =
        std::min(ceil_div(queries_, parts), kMostTaskProducts / (keys_.columns * terms));
    task_rows_ = round_up(std::max(rows, kLeastTaskRows), kTileRows);
  }

  void run(const Address* operands) const override {
    const int64_t parts = ceil_div(queries_, task_rows_);
    parallel_for(batch_.product() * parts, threads_, [&](int64_t task) {
      const Odometer item(batch_, batch_strides_, task / parts);
      const auto at = [&](size_t n) { return (operands[n] + item.offsets[n]).host<float>(); };
      float* const keys = reinterpret_cast<float*>(
          thread_scratch((keys_.size() + values_.size() + block_rows_ * pitch_) * sizeof(float)));
      float *const values = keys + keys_.size(), *const scores = values + values_.size();
      keys_.pack(at(1), keys);
      values_.pack(at(2), values);
      const int64_t begin = task % parts * task_rows_, end = std::min(begin + task_rows_, queries_);
      for (int64_t first = begin; first < end; first += block_rows_) {
        const int rows = std::min(block_rows_, end - first);
        keys_.multiply({at(0) + first * row_strides_[0], row_strides_[0], 1}, rows, keys,
                       {scores, pitch_, 1}, keys_seen_by(first + rows - 1));
        for (int row = 0; row < rows; ++row)
          weigh(scores + row * pitch_, has_mask() ? at(3) : nullptr, first + row);
        const int64_t stride = row_strides_[result_];
        values_.multiply({scores, pitch_, 1}, rows, values,
                         {at(result_) + first * stride, stride, 1}, values_.columns);
      }
    });
  }

 private:
  bool has_mask() const { return result_ == 4; }
  int64_t keys_seen_by(int64_t query) const {
    return step_.causal ? std::min(query + 1, keys_.columns) : keys_.columns;
  }

  // Turns one query's products into weights.
  void weigh(float* scores, const void* mask, int64_t query) const {
    const int64_t seen = keys_seen_by(query);
    const auto update = [&](const auto& score_at) TENTACL_LAMBDA {
      for_each_vector<N>(seen, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
        store(scores + i, score_at(load(scores + i) * step_.scale, i, lanes));
      });
    };
    if (mask && mask_is_boolean_) {
      const uint8_t* row = static_cast<const uint8_t*>(mask) + query * row_strides_[3];
      update([&](V score, int64_t i, auto lanes) TENTACL_LAMBDA {
        return load_widened(row + i, lanes) != 0 ? score : splat(-INFINITY);
      });
    } else if (mask) {
      const float* row = static_cast<const float*>(mask) + query * row_strides_[3];
      update([&](V score, int64_t i, auto lanes)
                 TENTACL_LAMBDA { return score + load(row + i, lanes); });
    }
    softmax_line(scores, scores, seen, mask ? 1 : step_.scale, step_.safe);
    fill(scores + seen, 0.0f, keys_.columns - seen);
  }

  const Attend step_;
  const Dims batch_;
  const Factor keys_, values_;
  const int64_t queries_, pitch_;
  const size_t result_;
  const bool mask_is_boolean_;
  std::vector<int64_t> row_strides_;
  std::vector<Dims> batch_strides_;  // In bytes.
  int64_t block_rows_, task_rows_;
  Threads threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Attend& step, Operands& operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    Operand& operand = operands[i];
    if (i == 1 || i == 2 || operand.info.is_unit(kColumnAxis)) continue;
    const Dims distinct =
        operand.info.unbroadcast().shape.with(kColumnAxis, operand.shape().back());
    operand.relayout(TensorInfo(distinct, operand.dtype()).broadcast_to(operand.shape()));
  }
  return make_variant<Attention>("attend.blocks", step, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
