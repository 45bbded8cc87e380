// Stockham's transform, with a different signal in each lane, so that no butterfly needs a shuffle.
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/lines.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

template <class V>
struct Complex {
  V re, im;

  TENTACL_INLINE Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  TENTACL_INLINE Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  TENTACL_INLINE Complex operator*(Complex<Element<V>> w) const {
    return {re * w.re - im * w.im, re * w.im + im * w.re};
  }
};
template <>
struct Complex<float> {
  float re, im;
};
template <>
struct Complex<double> {
  double re, im;
};

// The signals and the results as lines of their first parts.
Operands as_lines(const Operands& operands) {
  Operands lines;
  for (const Operand& operand : {operands[0], operands[2]})
    lines.push_back(operand.at(operand.rank() - 1, 0).with_axis(0));
  if (lines[0].rank() == 2) return lines;
  // The lanes take the longest batch axis.
  const Dims batch = lines[0].shape().first(lines[0].rank() - 1);
  const int longest = std::max_element(batch.begin(), batch.end()) - batch.begin();
  for (Operand& line : lines) line = line.moved(longest, batch.size() - 1);
  return lines;
}

template <class T>
class Transform final : public Kernel {
  using Z = Complex<Vec<T>>;
  using Root = Complex<T>;
  static constexpr int N = kLanes<T>;

 public:
  Transform(const Fourier& step, const Operands& operands)
      : lines_(as_lines(operands), N, N, 0.6),
        radices_(step.radices),
        size_(lines_.length),
        outputs_(operands[2].shape()[operands[2].rank() - 2]),
        real_(operands[0].shape().back() == 1),
        in_part_(operands[0].strides().back()),
        out_part_(operands[2].strides().back()),
        halves_(real_ && size_ % 2 == 0 && outputs_ <= size_ / 2 + 1) {
    if (!halves_) return;
    size_ /= 2;
    const auto even =
        std::find_if(radices_.rbegin(), radices_.rend(), [](int radix) { return radix % 2 == 0; });
    *even /= 2;
    std::erase(radices_, 1);
  }

  void run(const Address* operands) const override {
    const Address lines[] = {operands[0], operands[2]};
    lines_.run(lines, [&] {
      return [this, roots = operands[1].host<Root>(),
              scratch = reinterpret_cast<Z*>(thread_scratch(2 * (size_ + 1) * sizeof(Z)))](
                 std::byte* const* pointers, int64_t count) {
        Z *from = scratch, *to = scratch + size_ + 1;
        if ((real_ && !halves_) || count < N) std::fill_n(from, size_, Z{});
        Lines::Strides in = lines_.strides[0];
        const int64_t part = halves_ ? std::exchange(in.along, 2 * in.along) : in_part_;
        each_part(from, pointers[0], in, real_ && !halves_ ? 1 : 2, part, size_,
                  [&](Block<T> own, Block<T> given, int64_t rows) {
                    copy_block<T>(own, {given.data, given.row_stride, given.column_stride}, rows,
                                  count);
                  });
        int64_t done = 1;
        for (const int radix : radices_) {
          pass(from, to, roots, radix, done);
          std::swap(from, to);
          done *= radix;
        }
        if (halves_) untangle(std::exchange(from, to), to, roots);
        each_part(from, pointers[1], lines_.strides[1], 2, out_part_, outputs_,
                  [&](Block<T> own, Block<T> given, int64_t rows) {
                    copy_block<T>(given, {own.data, own.row_stride, 1}, rows, count);
                  });
      };
    });
  }

 private:
  // Pairs blocks of the scratch with those of an operand. Interleaved parts are one block.
  template <class Copy>
  static void each_part(Z* scratch, std::byte* operand, Lines::Strides strides, int parts,
                        int64_t part_stride, int64_t length, const Copy& copy) {
    T *own = reinterpret_cast<T*>(scratch), *given = reinterpret_cast<T*>(operand);
    if (parts == 2 && part_stride == 1 && strides.along == 2)
      return copy({own, N, 1}, {given, 1, strides.across}, 2 * length);
    for (int part = 0; part < parts; ++part) {
      copy({own + part * N, 2 * N, 1}, {given + part * part_stride, strides.along, strides.across},
           length);
    }
  }

  // A real signal of even length is transformed as a complex one of half that, with its odd samples
  // as the imaginary parts. This separates the two and joins them.
  void untangle(const Z* from, Z* to, const Root* roots) const {
    for (int64_t k = 0; k < outputs_; ++k) {
      const Z a = from[k == size_ ? 0 : k], b = from[k == 0 ? 0 : size_ - k];
      const Z sum = Z{a.re + b.re, a.im - b.im} + Z{a.im + b.im, b.re - a.re} * roots[k];
      to[k] = {sum.re * T(0.5), sum.im * T(0.5)};
    }
  }

  // Joins transforms of length `done`, `radix` at a time.
  void pass(const Z* from, Z* to, const Root* roots, int radix, int64_t done) const {
    const int64_t gap = size_ / radix, turn = gap / done;
    for (int64_t block = 0; block < turn; ++block, to += done * radix) {
      for (int64_t k = 0; k < done; ++k, ++from) {
        const auto term = [&](int t) TENTACL_LAMBDA {
          return from[t * gap] * roots[t * k * turn << halves_];
        };
        if (radix == 4) {
          const Z b = term(1), c = term(2), d = term(3), sum = from[0] + c,
                  difference = from[0] - c;
          const Z odd = b + d, turned{b.im - d.im, d.re - b.re};
          to[k] = sum + odd;
          to[k + done] = difference + turned;
          to[k + 2 * done] = sum - odd;
          to[k + 3 * done] = difference - turned;
        } else if (radix == 2) {
          const Z b = term(1);
          to[k] = from[0] + b;
          to[k + done] = from[0] - b;
        } else {
          for (int q = 0; q < radix; ++q) {
            Z sum = from[0];
            const int64_t step = (k + q * done) * turn;
            for (int64_t t = 1, root = step; t < radix;
                 ++t, root += root + step < size_ ? step : step - size_) {
              sum = sum + from[t * gap] * roots[root << halves_];
            }
            to[k + q * done] = sum;
          }
        }
      }
    }
  }

  const Lines lines_;
  std::vector<int> radices_;
  int64_t size_;
  const int64_t outputs_;
  const bool real_;
  const int64_t in_part_, out_part_;
  const bool halves_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Fourier& step, Operands& operands) {
  if (operands[0].dtype() == DType::Float32)
    return make_variant<Transform<float>>("fourier.lanes", step, operands);
  return make_variant<Transform<double>>("fourier.lanes", step, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
