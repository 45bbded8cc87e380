// A task fills one block of the destination from all the inputs that reach it, so that each cache
// line is written in one visit.
#include "core/thread_pool.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/kernels.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr int64_t kTaskBytes = 32 << 10;

class Joining final : public Kernel {
 public:
  explicit Joining(const Operands& operands)
      : size_(size_of(operands[0].dtype())),
        rows_(operands.back().shape()[0]),
        threads_(threads_for(operands.back().info.bytes() * 0.02)) {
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
    const size_t result = strides_.size() - 1;
    const int64_t across = ceil_div(starts_.back(), task_columns_);
    parallel_for(ceil_div(rows_, task_rows_) * across, threads_, [&](int64_t task) {
      const int64_t row = task / across * task_rows_, first = task % across * task_columns_;
      const int64_t end = std::min(first + task_columns_, starts_.back());
      const auto at = [&](size_t i, int64_t column) {
        return operands[i].host<std::byte>() + (row * strides_[i] + column) * size_;
      };
      for (size_t i = std::upper_bound(starts_.begin(), starts_.end(), first) - starts_.begin() - 1;
           starts_[i] < end; ++i) {
        const int64_t column = std::max(first, starts_[i]);
        copy_block(size_, {at(result, column), strides_[result], 1},
                   {at(i, column - starts_[i]), strides_[i], 1}, std::min(task_rows_, rows_ - row),
                   std::min(end, starts_[i + 1]) - column);
      }
    });
  }

 private:
  const int size_;
  const int64_t rows_;
  const int threads_;
  int64_t task_rows_, task_columns_;
  std::vector<int64_t> strides_, starts_;  // The last start is the whole width.
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Concatenate&, Operands& operands) {
  return make_variant<Joining>("concatenate.blocks", operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
