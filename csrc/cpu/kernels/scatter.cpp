// A task takes the rows whose first update is in its range, so no two tasks touch one row.
#include "core/thread_pool.h"
#include "cpu/kernels/interpreter.h"
#include "cpu/kernels/kernels.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

class Scattering final : public Kernel {
 public:
  Scattering(const Scatter& step, const Operands& operands)
      : combine_(step.combine),
        bits_(step.position_bits),
        bytes_(operands[0].info.bytes()),
        count_(operands[2].shape()[0]),
        width_(operands[2].shape()[1]),
        row_bytes_(width_ * size_of(operands[2].dtype())),
        threads_(threads_for(count_ * (5 + 0.1 * width_))) {}

  void run(const Address* operands) const override {
    parallel_copy(operands[3].host<std::byte>(), operands[0].host<std::byte>(), bytes_);
    const int64_t *keys = operands[1].host<int64_t>(), positions = (int64_t(1) << bits_) - 1;
    const int64_t per_task = ceil_div(16384, width_ + 32);
    const auto row_start = [&](int64_t i) {
      return i == 0 || i >= count_
                 ? std::min(i, count_)
                 : std::upper_bound(keys + i, keys + count_, keys[i - 1] | positions) - keys;
    };
    parallel_for(ceil_div(count_, per_task), threads_, [&](int64_t task) {
      for (int64_t i = row_start(task * per_task), end = row_start((task + 1) * per_task); i < end;
           ++i) {
        std::byte* row = operands[3].host<std::byte>() + (keys[i] >> bits_) * row_bytes_;
        const void* inputs[] = {row,
                                operands[2].host<std::byte>() + (keys[i] & positions) * row_bytes_};
        combine_.run(nullptr, inputs, row, width_);  // One step, which needs no scratch.
      }
    });
  }

 private:
  const Interpreter combine_;
  const int64_t bits_, bytes_, count_, width_, row_bytes_;
  const Threads threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Scatter& step, Operands& operands) {
  return make_variant<Scattering>("scatter.rows", step, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
