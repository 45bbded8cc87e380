// The lanes of a vector are neighbouring lines. Their running values stay in dst, and are brought
// up to date once per block of steps.
#include <limits>

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/lines.h"
#include "cpu/kernels/vector_math.h"
#include "ops/reduce.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

template <class T>
class Summary final : public Kernel {
  using V = Vec<T>;
  static constexpr int N = kLanes<T>, kBlock = Moments::kBlock;
  static constexpr int64_t kBundle = 1024;

 public:
  Summary(const Moments& step, const Operands& operands, bool side_by_side)
      : scale_(step.scale), lines_(operands, N, side_by_side ? kBundle : 1, scale_ ? 0.2 : 0.06) {}

  void run(const Address* operands) const override {
    lines_.run(operands, [&] {
      return [this](std::byte* const* pointers, int64_t count) {
        const T* x = reinterpret_cast<const T*>(pointers[0]);
        T *shifts = reinterpret_cast<T*>(pointers[1]), *totals = shifts + lines_.strides[1].along,
          *counts = totals + lines_.strides[1].along;
        fill(totals, T(), count);
        scale_ ? sum_powers(x, shifts, totals, count)
               : sum_squares(x, shifts, totals, counts, count);
        fill(counts, T(lines_.length), count);
      };
    });
  }

 private:
  // Calls body(line, lanes, each) for the first `length` steps of every vector of lines, a block at
  // a time. each(visit) visits that block's values.
  template <class Body>
  TENTACL_INLINE void for_each_block(const T* x, int64_t length, int64_t count,
                                     const Body& body) const {
    const int64_t stride = lines_.strides[0].along;
    for (int64_t k = 0; k < length; k += kBlock, x += kBlock * stride) {
      const int steps = std::min<int64_t>(kBlock, length - k);
      for_each_vector<N>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
        body(i, lanes, [&](const auto& visit) TENTACL_LAMBDA {
          for (int step = 0; step < steps; ++step) visit(load(x + step * stride + i, lanes));
        });
      });
    }
  }

  void sum_powers(const T* x, T* shifts, T* totals, int64_t count) const {
    const T scale = *scale_;
    fill(shifts, std::numeric_limits<T>::lowest(), count);
    for_each_block(
        x, lines_.length, count, [&](int64_t i, auto lanes, const auto& each) TENTACL_LAMBDA {
          const V before = load(shifts + i, lanes);
          V most = before;  // NaN need not be found here: it reaches the sum anyway.
          each([&](V value) TENTACL_LAMBDA { most = value > most ? value : most; });
          V sum = load(totals + i, lanes) * math::exp((before - most) * scale);
          each([&](V value) TENTACL_LAMBDA { sum += math::exp((value - most) * scale); });
          store(shifts + i, most, lanes);
          store(totals + i, sum, lanes);
        });
  }

  void sum_squares(const T* x, T* pivots, T* totals, T* sums, int64_t count) const {
    const int64_t length = lines_.length, first = std::min<int64_t>(length, kBlock);
    for_each_block(x, first, count, [&](int64_t i, auto lanes, const auto& each) TENTACL_LAMBDA {
      const V start = load(x + i, lanes);
      V sum{};
      each([&](V value) TENTACL_LAMBDA { sum += value - start; });
      store(pivots + i, start + sum / T(first), lanes);
    });
    fill(sums, T(), count);
    for_each_block(x, length, count, [&](int64_t i, auto lanes, const auto& each) TENTACL_LAMBDA {
      const V pivot = load(pivots + i, lanes);
      V sum{}, squares{};
      each([&](V value) TENTACL_LAMBDA {
        sum += value - pivot;
        squares += (value - pivot) * (value - pivot);
      });
      store(sums + i, load(sums + i, lanes) + sum, lanes);
      store(totals + i, load(totals + i, lanes) + squares, lanes);
    });
    for_each_vector<N>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
      const V sum = load(sums + i, lanes), offset = sum / T(length),
              squares = load(totals + i, lanes);
      store(pivots + i, load(pivots + i, lanes) + offset, lanes);
      store(totals + i, squares == INFINITY ? squares : squares - sum * offset, lanes);
    });
  }

  const std::optional<double> scale_;
  const Lines lines_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Moments& step, Operands& given) {
  Operands operands = given;
  simplify_lines(operands);
  const int across = operands[0].rank() - 2;
  const bool side_by_side =
      operands[0].strides()[across] == 1 && operands[1].strides()[across] == 1;
  if (operands[0].dtype() == DType::Float32)
    return make_variant<Summary<float>>("moments.across", step, operands, side_by_side);
  return make_variant<Summary<double>>("moments.across", step, operands, side_by_side);
}

}  // namespace tentacl::cpu::TENTACL_ISA
