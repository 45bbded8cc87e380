// Blocks that fit in L1 are sorted by a bitonic network, which has no branches; longer rows are
// then merged a vector at a time. When few elements are wanted, a row is filtered instead.
#include <bit>
#include <limits>

#include "core/thread_pool.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

template <class T>
struct Network {
  using V = Vec<T>;
  static constexpr int N = kLanes<T>;
  static constexpr int64_t kBlock = (32 << 10) / sizeof(T);
  static constexpr T kLast = std::numeric_limits<T>::max();

  // Orders each lane with its partner, the lesser going to the lane whose `kBit` is clear.
  template <int kPartner, int kBit>
  TENTACL_INLINE static V exchange(V x) {
    const V other = shuffle<partner<kPartner>>(x, x);
    return (lane_numbers<V>() & kBit) == 0 ? minimum(x, other) : maximum(x, other);
  }

  // Sorts each run of kSize lanes that rises and then falls, or the reverse.
  template <int kSize = N>
  TENTACL_INLINE static V settle(V x) {
    if constexpr (kSize > 1) return settle<kSize / 2>(exchange<kSize / 2, kSize / 2>(x));
    return x;
  }

  template <int kSize = N>
  TENTACL_INLINE static V sorted(V x) {
    if constexpr (kSize > 1)
      return settle<kSize / 2>(exchange<kSize - 1, kSize / 2>(sorted<kSize / 2>(x)));
    return x;
  }

  TENTACL_INLINE static V reversed(V x) { return shuffle<reversed_lane<N>>(x, x); }
  TENTACL_INLINE static void order(V& a, V& b) { b = maximum(std::exchange(a, minimum(a, b)), b); }
  // Past the end, the keys are the greatest possible.
  TENTACL_INLINE static V load_padded(const T* x, int64_t left) {
    return left >= N   ? load(x)
           : left <= 0 ? splat(kLast)
                       : first_lanes(load(x, int(left)), left, splat(kLast));
  }

  // The network is that for a power of two; steps with a vector past the end would change nothing.
  static void sort_block(const T* from, int64_t count, T* to, int64_t wanted) {
    const int64_t size = ceil_div(count, N);
    V* v = reinterpret_cast<V*>(thread_scratch(size * sizeof(V)));
    for (int64_t i = 0; i < size; ++i) v[i] = sorted(load_padded(from + i * N, count - i * N));
    for (int64_t half = 1; half < size; half *= 2) {
      for (int64_t middle = half; middle < size; middle += 2 * half) {
        const int64_t end = std::min(middle + half, size);
        for (int64_t i = middle; i < end; ++i) {
          V upper = reversed(v[i]);
          order(v[2 * middle - 1 - i], upper);
          v[i] = reversed(upper);
        }
        for (int64_t distance = half / 2; distance >= 1; distance /= 2) {
          for (int64_t first = middle - half + distance; first < end; first += 2 * distance) {
            for (int64_t i = first, last = std::min(first + distance, end); i < last; ++i)
              order(v[i - distance], v[i]);
          }
        }
        for (int64_t i = middle - half; i < end; ++i) v[i] = settle(v[i]);
      }
    }
    copy_row(to, reinterpret_cast<const T*>(v), wanted);
  }

  // Outputs [first, first + count) of the merge of two sorted runs.
  static void merge(const T* a, const T* a_end, const T* b, const T* b_end, int64_t first,
                    int64_t count, T* to) {
    int64_t low = std::max<int64_t>(first - (b_end - b), 0),
            high = std::min<int64_t>(first, a_end - a);
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      a[middle] < b[first - 1 - middle] ? low = middle + 1 : high = middle;
    }
    a += low;
    b += first - low;
    V held = load_padded(a, a_end - a);
    a += N;
    V next = load_padded(b, b_end - b);
    b += N;
    for_each_vector<N>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
      next = reversed(next);
      order(next, held);
      store(to + i, settle(next), lanes);
      held = settle(held);
      const bool from_a = (a < a_end ? *a : kLast) < (b < b_end ? *b : kLast);
      next = load_padded(from_a ? a : b, from_a ? a_end - a : b_end - b);
      a += from_a * N;
      b += !from_a * N;
    });
  }

  // Keeps the least `wanted` so far in order. Few keys beat the last of those, and vectors of keys
  // that do not are passed over at once.
  static void select(const T* from, int64_t count, T* to, int64_t wanted) {
    sort_block(from, std::min(count, std::max<int64_t>(4 * wanted, 4 * N)), to, wanted);
    for (int64_t i = std::max<int64_t>(4 * wanted, 4 * N); i < count; i += N) {
      if (!any(load_padded(from + i, count - i) < to[wanted - 1])) continue;
      for (int64_t j = i; j < std::min(i + N, count); ++j) {
        if (from[j] >= to[wanted - 1]) continue;
        int64_t place = wanted - 1;
        for (; place > 0 && to[place - 1] > from[j]; --place) to[place] = to[place - 1];
        to[place] = from[j];
      }
    }
  }
};

template <class T>
class Sorting final : public Kernel {
  using Net = Network<T>;

 public:
  Sorting(const Operands& operands, bool selects)
      : rows_(operands[0].shape()[0]),
        length_(operands[0].shape()[1]),
        wanted_(operands[1].shape()[1]),
        selects_(selects),
        threads_(threads_for(rows_ * (10 + length_ * (selects ? 0.3 : 2)))) {
    if (!selects && length_ > Net::kBlock) workspace.assign(2, operands[0].info);
  }

  void run(const Address* operands) const override {
    const T* keys = operands[0].host<T>();
    T* result = operands[1].host<T>();
    if (workspace.empty()) {
      const int64_t per_task = ceil_div(4096, length_);
      return parallel_for(ceil_div(rows_, per_task), threads_, [&](int64_t task) {
        for (int64_t row = task * per_task; row < std::min(rows_, (task + 1) * per_task); ++row) {
          (selects_ ? Net::select : Net::sort_block)(keys + row * length_, length_,
                                                     result + row * wanted_, wanted_);
        }
      });
    }
    // Only the first `wanted_` of any run are ever needed.
    T *from = operands[2].host<T>(), *to = operands[3].host<T>();
    each_block([&](int64_t row, int64_t first, int64_t count) {
      Net::sort_block(keys + row * length_ + first, count, from + row * length_ + first,
                      std::min(count, wanted_));
    });
    for (int64_t run = Net::kBlock; run < length_; run *= 2, std::swap(from, to)) {
      each_block([&](int64_t row, int64_t first, int64_t count) {
        const int64_t start = first / (2 * run) * 2 * run, middle = std::min(start + run, length_);
        const T *a = from + row * length_ + start, *b = from + row * length_ + middle;
        count = std::min(count, wanted_ - (first - start));
        if (count <= 0) return;
        Net::merge(a, a + std::min(middle - start, wanted_), b,
                   b + std::min({run, length_ - middle, wanted_}), first - start, count,
                   (2 * run >= length_ ? result + row * wanted_ : to + row * length_) + first);
      });
    }
  }

 private:
  template <class Body>
  void each_block(const Body& body) const {
    const int64_t blocks = ceil_div(length_, Net::kBlock);
    parallel_for(rows_ * blocks, threads_, [&](int64_t task) {
      const int64_t first = task % blocks * Net::kBlock;
      body(task / blocks, first, std::min(Net::kBlock, length_ - first));
    });
  }

  const int64_t rows_, length_, wanted_;
  const bool selects_;
  const Threads threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Sort&, Operands& operands) {
  const int64_t length = operands[0].shape()[1], wanted = operands[1].shape()[1];
  const auto variant = choose_variant(
      {{"sort.select", wanted <= 128, 16 * wanted <= length}, {"sort.network", true, true}});
  if (operands[0].dtype() == DType::Int32)
    return make_variant<Sorting<int32_t>>(variant, operands, variant == "sort.select");
  return make_variant<Sorting<int64_t>>(variant, operands, variant == "sort.select");
}

}  // namespace tentacl::cpu::TENTACL_ISA
