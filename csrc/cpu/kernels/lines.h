// For kernels whose operands are lines along their last axis, as after simplify_lines().
#pragma once

#include "core/thread_pool.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/odometer.h"

namespace tentacl::cpu::TENTACL_ISA {

// Deals the lines into tasks, in bundles of neighbours along the second-last axis.
class Lines {
 public:
  struct Strides {
    int size;               // Of an element.
    int64_t across, along;  // In elements.
  };

  // Bundles shrink from `bundle` towards `least` if threads need work. An element takes about
  // `nanoseconds`.
  Lines(const Operands& operands, int64_t least, int64_t bundle, double nanoseconds) {
    const Dims& shape = operands[0].shape();
    const int across = shape.size() - 2;
    length = shape.back();
    count_ = shape[across];
    const double total =
        operands[0].info.size() * nanoseconds + operands[0].info.size() / length * 2.0;
    threads_ = threads_for(total);
    const int64_t cuts = ceil_div(threads_ == 1 ? 1 : 2 * threads_, shape.first(across).product());
    bundle_ = std::min({bundle, count_, round_up(ceil_div(count_, cuts), least)});
    bundles_ = shape.first(across + 1).with(across, ceil_div(count_, bundle_));
    constexpr double kTaskNanoseconds = 8000;
    task_bundles_ =
        std::max(1.0, bundles_.product() / std::max(total / kTaskNanoseconds, 4.0 * threads_ - 3));
    for (const Operand& operand : operands) {
      strides.push_back(
          {size_of(operand.dtype()), operand.strides()[across], operand.strides().back()});
      steps_.push_back(operand.strides().first(across + 1));
      steps_.back()[across] *= bundle_;
      for (int64_t& step : steps_.back()) step *= strides.back().size;
    }
  }

  // Calls start() once per task, and then what that returns as body(pointers, lines) for each
  // bundle.
  template <class Start>
  void run(const Address* operands, const Start& start) const {
    const int64_t total = bundles_.product();
    parallel_for(ceil_div(total, task_bundles_), threads_, [&](int64_t task) {
      const auto body = start();
      InlineVector<std::byte*, 8> pointers;
      pointers.extend(steps_.size());
      Odometer bundle(bundles_, steps_, task * task_bundles_);
      for (int64_t left = std::min(task_bundles_, total - task * task_bundles_); left > 0;
           --left, bundle.advance()) {
        for (size_t i = 0; i < steps_.size(); ++i)
          pointers[i] = operands[i].host<std::byte>() + bundle.offsets[i];
        body(pointers.data(), std::min(bundle_, count_ - bundle.index.back() * bundle_));
      }
    });
  }

  int64_t length;
  std::vector<Strides> strides;

 private:
  int64_t count_, bundle_, task_bundles_;
  Threads threads_;
  Dims bundles_;
  std::vector<Dims> steps_;
};

// Folds map(at(i, AllLanes()), i, lanes) over a line with a stride of 1 or 2, in two levels and
// four chains. Spare lanes count as `neutral`. Memory is prefetched kAhead bytes on.
template <int kAhead = 0, int kStride = 1, class T, class Map, class Combine>
TENTACL_INLINE Vec<T> fold_line(const T* x, int64_t count, Vec<T> neutral, const Map& map,
                                const Combine& combine) {
  constexpr int N = kLanes<T>, kChains = 4;
  const auto at = [x](int64_t i, auto lanes) TENTACL_LAMBDA {
    if constexpr (kStride == 1) return load(x + i, lanes);
    if constexpr (kStride == 2) return load_every_other(x + 2 * i, lanes);
  };
  Vec<T> total = neutral;
  int64_t i = 0;
  while (count - i >= kChains * N) {
    Vec<T> chains[kChains];
    unroll<kChains>([&](int c) TENTACL_LAMBDA { chains[c] = neutral; });
    for (int round = 0; round < 128 && count - i >= kChains * N; ++round) {
      unroll<kChains>([&](int c) TENTACL_LAMBDA {
        for (int line = 0; kAhead && c * kVectorBytes % 64 == 0 && line < kStride; ++line)
          __builtin_prefetch(x + kStride * i + (kAhead + 64 * line) / sizeof(T));
        chains[c] = combine(chains[c], map(at(i, AllLanes()), i, AllLanes()));
        i += N;
      });
    }
    total = combine(total, combine(combine(chains[0], chains[1]), combine(chains[2], chains[3])));
  }
  for_each_vector<N>(count - i, [&](int64_t j, auto lanes) TENTACL_LAMBDA {
    total = combine(total, first_lanes(map(at(i + j, lanes), i + j, lanes), lanes, neutral));
  });
  return total;
}

inline constexpr auto kUnchanged = [](auto value, int64_t, auto) TENTACL_LAMBDA { return value; };
inline constexpr auto kPlus = [](auto a, auto b) TENTACL_LAMBDA { return a + b; };

}  // namespace tentacl::cpu::TENTACL_ISA
