// A task fills one block of the destination from all the inputs that reach it, so that each cache
// line is written in one visit.
#include "core/thread_pool.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/streaming.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr int64_t kTaskBytes = 64 << 10;

// Such inputs take turns row by row, so that the result is written in order.
bool has_wide_inputs(const Operands& operands) {
  constexpr int64_t kWideBytes = 256;
  const Operand& dst = operands.back();
  return dst.shape()[1] * size_of(dst.dtype()) >= kWideBytes * (std::ssize(operands) - 1);
}

class Joining final : public StreamingKernel {
 public:
  explicit Joining(const Operands& operands)
      : StreamingKernel(operands, has_wide_inputs(operands)),
        by_rows_(has_wide_inputs(operands)),
        size_(size_of(operands[0].dtype())),
        rows_(operands.back().shape()[0]),
        threads_(threads_for(operands.back().info.bytes() * 0.012)) {
    starts_.push_back(0);
    for (const Operand& operand : operands) {
      strides_.push_back(operand.strides()[0]);
      starts_.push_back(starts_.back() + operand.shape()[1]);
    }
    starts_.pop_back();
    // Narrow inputs are read a few at a time, in many rows each.
    const int64_t few = std::max<int64_t>(8 * starts_.back() / (operands.size() - 1), 256 / size_);
    task_columns_ = std::min({starts_.back(), kTaskBytes / size_, few});
    task_rows_ = kTaskBytes / size_ / task_columns_;
  }

  void run(const Address* operands) const override {
    const int64_t across = ceil_div(starts_.back(), task_columns_);
    parallel_for(ceil_div(rows_, task_rows_) * across, threads_, [&](int64_t task) {
      const int64_t top = task / across * task_rows_, first = task % across * task_columns_;
      const int64_t rows = std::min(task_rows_, rows_ - top), size = size_;
      const int64_t end = std::min(first + task_columns_, starts_.back());
      const int64_t *const starts = starts_.data(), *const strides = strides_.data();
      const size_t first_input = std::ranges::upper_bound(starts_, first) - starts_.begin() - 1;
      std::byte* const result = operands[result_].host<std::byte>();
      const int64_t result_stride = strides[result_];
      // Calls copy(to, from, input, columns) for each input's part of a row.
      const auto each_input = [&](int64_t row, const auto& copy) TENTACL_LAMBDA {
        for (size_t i = first_input; starts[i] < end; ++i) {
          const int64_t column = std::max(first, starts[i]);
          copy(result + (row * result_stride + column) * size,
               operands[i].host<std::byte>() + (row * strides[i] + column - starts[i]) * size, i,
               std::min(end, starts[i + 1]) - column);
        }
      };
      if (!by_rows_) {
        return each_input(top, [&](void* to, const void* from, size_t i, int64_t columns) {
          copy_block(size, {to, result_stride, 1}, {from, strides[i], 1}, rows, columns);
        });
      }
      const Stream stream(streams(operands));
      for (int64_t row = top; row < top + rows; ++row) {
        each_input(row, [&](void* to, const void* from, size_t, int64_t columns)
                            TENTACL_LAMBDA { stream.copy(to, from, columns * size); });
      }
    });
  }

 private:
  const bool by_rows_;
  const int size_;
  const int64_t rows_;
  const Threads threads_;
  int64_t task_rows_, task_columns_;
  std::vector<int64_t> strides_, starts_;  // The last start is the whole width.
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Concatenate&, Operands& operands) {
  return make_variant<Joining>("concatenate.blocks", operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
