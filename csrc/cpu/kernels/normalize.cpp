// Each row is read two or three times, which after the first is from cache.
#include <tuple>

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/softmax.h"
#include "cpu/kernels/streaming.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// The rows as lines. Those of a weight or bias only say where each row's part begins.
Operands as_lines(Operands operands) {
  for (Operand& operand : operands) {
    operand = operand.view({operand.shape().first(2) + Dims{operand.shape().from(2).product()},
                            operand.strides().first(2) + Dims{1}, operand.dtype()});
  }
  merge_axes(operands, 1);
  for (Operand& operand : operands) operand = operand.with_axis(0);
  return operands;
}

template <class T>
class RowNormalization final : public StreamingKernel {
  using V = Vec<T>;
  static constexpr int N = kLanes<T>;

 public:
  RowNormalization(const Normalize& step, const Operands& operands)
      : StreamingKernel(operands, !step.is_softmax()),
        step_(step),
        lines_(as_lines(operands), 1, 1, 0.2),
        width_(operands[0].shape()[3]) {
    for (size_t i = 1; i < result_; ++i) affine_strides_[i - 1] = operands[i].strides().from(2);
  }

  void run(const Address* operands) const override {
    lines_.run(operands, [&] {
      return [this, stream = Stream(streams(operands))](std::byte* const* pointers, int64_t) {
        T* const* rows = reinterpret_cast<T* const*>(pointers);
        step_.is_softmax() ? softmax(rows[0], rows[result_]) : standardize(rows, stream);
      };
    });
  }

 private:
  template <class Map>
  TENTACL_INLINE T sum(const T* x, const Map& map) const {
    return sum_of_lanes(fold_line(x, lines_.length, V{}, map, kPlus));
  }

  void softmax(const T* x, T* y) const {
    const int64_t length = lines_.length;
    if (step_.kind != Normalize::LogSoftmax)
      return softmax_line<T>(x, y, length, step_.parameter, step_.kind == Normalize::SafeSoftmax);
    const V most = greatest_of(x, length);
    const V shift = math::log(splat(
        sum(x, [&](V value, int64_t, auto) TENTACL_LAMBDA { return math::exp(value - most); })));
    for_each_vector<N>(length, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
      store(y + i, load(x + i, lanes) - most - shift, lanes);
    });
  }

  T squares_about(const T* x, T mean) const {
    return sum(
        x, [&](V value, int64_t, auto) TENTACL_LAMBDA { return (value - mean) * (value - mean); });
  }

  // The mean, and the sum of squares about it. Both come from the distances to a pivot, in one
  // pass, unless that lies so far out that they would cancel. The next pivot is then that mean.
  std::pair<T, T> moments_of(const T* x) const {
    constexpr T kNearDeviations = 2;
    constexpr int64_t kPiece = 32 * N;
    const int64_t length = lines_.length;
    const T a = x[0], b = x[length / 2], c = x[length - 1], share = T(1) / length;
    T pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    for (int tries = 2;;) {
      V sums{}, squares{};
      for (int64_t first = 0; first < length; first += kPiece) {
        V own_sums{}, own_squares{}, other_squares{};
        for_each_vector<N>(
            std::min(kPiece, length - first), [&](int64_t i, auto lanes) TENTACL_LAMBDA {
              const V distance = first_lanes(load(x + first + i, lanes) - pivot, lanes, V{});
              own_sums += distance;
              // Two chains take turns.
              own_squares = std::exchange(other_squares, fma(distance, distance, own_squares));
            });
        sums += own_sums, squares += own_squares + other_squares;
      }
      const T total = sum_of_lanes(sums), gap = total * share;
      const T spread = sum_of_lanes(squares) - total * gap;
      if (std::isfinite(spread) && total * gap <= kNearDeviations * kNearDeviations * spread)
        return {pivot + gap, spread};
      pivot += gap;
      if (--tries == 0) return {pivot, squares_about(x, pivot)};
    }
  }

  void standardize(T* const* rows, const Stream& stream) const {
    const T *x = rows[0], count = lines_.length, parameter = step_.parameter;
    const int64_t length = lines_.length;
    T mean = 0, squares;
    if (step_.kind == Normalize::Standardize) {
      std::tie(mean, squares) = moments_of(x);
    } else {
      squares = squares_about(x, 0);
    }
    const T factor =
        1 / (step_.kind == Normalize::UnitLength ? maximum(std::sqrt(squares), parameter)
                                                 : std::sqrt(squares / count + parameter));
    for (int64_t first = 0, part = 0; first < lines_.length; first += width_, ++part) {
      // A weight or a bias, as one number for this part or else as a pointer.
      struct Affine {
        V constant;
        const T* varying;
      } affine[2] = {{splat(T(1)), nullptr}, {V{}, nullptr}};
      for (size_t n = 1; n < result_; ++n) {
        const T* values = rows[n] + part * affine_strides_[n - 1][0];
        affine[n - 1] = {splat(*values), affine_strides_[n - 1][1] ? values : nullptr};
      }
      const auto [weight, bias] = affine;
      stream.write(rows[result_] + first, width_,
                   [&, weight = weight, bias = bias](int64_t i, auto lanes) TENTACL_LAMBDA {
                     const auto at = [&](const Affine& term) TENTACL_LAMBDA {
                       return term.varying ? load(term.varying + i, lanes) : term.constant;
                     };
                     if (stream) __builtin_prefetch(x + first + length + i);
                     return fma((load(x + first + i, lanes) - mean) * factor, at(weight), at(bias));
                   });
    }
  }

  const Normalize step_;
  const Lines lines_;
  const int64_t width_;
  Dims affine_strides_[2];
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Normalize& step, Operands& operands) {
  if (operands[0].dtype() == DType::Float32)
    return make_variant<RowNormalization<float>>("normalize.rows", step, operands);
  return make_variant<RowNormalization<double>>("normalize.rows", step, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
