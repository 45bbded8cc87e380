// Running sums, with lanes along each line or across many, as in reduce.cpp.
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/lines.h"
#include "ops/reduce.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr int64_t kPiece = 512, kBundle = 2048;

// From the second of two vectors where there is no lane that far down.
template <int N, int kDistance>
constexpr int lane_below(int i) {
  return i >= kDistance ? i - kDistance : N;
}
template <int N>
constexpr int last_lane(int) {
  return N - 1;
}

template <class T>
class RunningSum final : public Kernel {
  using V = Vec<T>;
  static constexpr int N = kLanes<T>;

 public:
  RunningSum(const Operands& operands, bool along)
      : lines_(operands, along ? 1 : kPiece, along ? 64 : kBundle, 0.15),
        result_(operands.size() - 1),
        along_(along) {}

  void run(const Address* operands) const override {
    lines_.run(operands, [&] {
      return [this, scratch = reinterpret_cast<T*>(thread_scratch(3 * kBundle * sizeof(T)))](
                 std::byte* const* pointers, int64_t count) {
        const auto at = [&](size_t i) { return reinterpret_cast<T*>(pointers[i]); };
        T *sums = scratch, *buffer = scratch + kBundle;
        result_ == 2 ? copy_block<T>({sums, 0, 1}, {at(1), 0, lines_.strides[1].across}, 1, count)
                     : fill(sums, T(), count);
        along_ ? sum_along(at(0), at(result_), sums, buffer, count)
               : sum_across(at(0), at(result_), sums, buffer, count);
      };
    });
  }

 private:
  // Calls body(from, to) on contiguous runs, which are in `buffer` where the operands' are not.
  template <class Body>
  TENTACL_INLINE static void through(T* buffer, const T* x, int64_t x_stride, T* y,
                                     int64_t y_stride, int64_t count, const Body& body) {
    if (x_stride != 1) copy_block<T>({buffer, 0, 1}, {x, 0, x_stride}, 1, count);
    body(x_stride == 1 ? x : buffer, y_stride == 1 ? y : buffer);
    if (y_stride != 1) copy_block<T>({y, 0, y_stride}, {buffer, 0, 1}, 1, count);
  }

  // Each piece is summed from zero and then added to its start, which keeps rounding errors small.
  void sum_along(const T* x, T* y, T* starts, T* buffer, int64_t count) const {
    const auto &in = lines_.strides[0], &out = lines_.strides[result_];
    for (int64_t line = 0; line < count; ++line) {
      for (int64_t k = 0; k < lines_.length; k += kPiece) {
        const int64_t size = std::min(kPiece, lines_.length - k);
        through(buffer, x + line * in.across + k * in.along, in.along,
                y + line * out.across + k * out.along, out.along, size,
                [&](const T* from, T* to) TENTACL_LAMBDA {
                  const V start = splat(starts[line]);
                  V carry{};
                  for_each_vector<N>(size, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
                    V sums = load(from + i, lanes);
                    unroll<__builtin_ctz(N)>([&](auto step) TENTACL_LAMBDA {
                      sums += shuffle<lane_below<N, 1 << step>>(sums, V{});
                    });
                    store(to + i, sums + carry + start, lanes);
                    carry += shuffle<last_lane<N>>(sums, sums);
                  });
                  starts[line] += carry[0];
                });
      }
    }
  }

  void sum_across(const T* x, T* y, T* starts, T* buffer, int64_t count) const {
    const auto &in = lines_.strides[0], &out = lines_.strides[result_];
    T* sums = buffer + kBundle;
    fill(sums, T(), count);
    for (int64_t k = 0; k < lines_.length; ++k) {
      through(buffer, x + k * in.along, in.across, y + k * out.along, out.across, count,
              [&](const T* from, T* to) TENTACL_LAMBDA {
                for_each_vector<N>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
                  const V sum = load(sums + i) + load(from + i, lanes);
                  store(sums + i, sum);
                  store(to + i, sum + load(starts + i), lanes);
                });
              });
    }
  }

  const Lines lines_;
  const size_t result_;
  const bool along_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Scan&, Operands& given) {
  Operands operands = given;
  const auto variant =
      choose_variant({{"scan.along", true, simplify_lines(operands)}, {"scan.across", true, true}});
  return with_accumulator_type(operands[0].dtype(), [&]<class T>(T) {
    return make_variant<RunningSum<T>>(variant, operands, variant == "scan.along");
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
