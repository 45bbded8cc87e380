// One vector of channels slides along some output rows. Each column of inputs is loaded once, and
// added to the sums of all the windows that cover it; those and the weights stay in registers.
#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/byte_products.h"

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/requantize.h"
#include "cpu/kernels/window_kernel.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

template <class Stored>
using SumOf = std::conditional_t<sizeof(Stored) == 1, int32_t, float>;

template <class Stored, int kTaps, int kStride, bool kNative = false>
class Sliding final : public WindowKernel<SumOf<Stored>> {
  static constexpr bool kQuantized = sizeof(Stored) == 1;
  using T = SumOf<Stored>;
  using Base = WindowKernel<T>;
  using Base::epilogue_, Base::in_, Base::out_, Base::result_, Base::shape_, Base::table_stride_,
      Base::threads_, Base::weight_, Base::x_, Base::y_;
  using V = Vec<T>;
  static constexpr int N = kLanes<T>;
  // Output rows at once, which share most of their input rows.
  static constexpr int kRows = kRegisters == 32 && kTaps == 3 ? 2 : 1;
  static constexpr int kInputRows = (kRows - 1) * kStride + kTaps;
  static constexpr int kOpen = ceil_div(kTaps, kStride);  // The windows that cover a column.

 public:
  // A dilated convolution is a plain one over each phase of the rows and of the columns.
  Sliding(const Window& window, const Operands& operands) : Base(window, operands) {
    constexpr int64_t kTaskElements = 32 << 10;
    const int64_t rows = shape_[0] * shape_[1], row_elements = shape_[2] * shape_[3];
    const int64_t rounds = ceil_div(rows * row_elements, kTaskElements * threads_);
    tasks_ = std::min(rounds * threads_, ceil_div(rows, kRows * y_.dilation));
    tasks_ = std::max<int64_t>(tasks_, std::min<int64_t>(threads_, rows));
  }

  void run(const Address* operands) const override {
    const int64_t height = shape_[1], rows = shape_[0] * height;
    parallel_for(tasks_, threads_, [&](int64_t task) {
      std::byte* scratch = thread_scratch(epilogue_.scratch_bytes());
      epilogue_.begin(scratch);
      for (int64_t row = first_row(task, rows), last = first_row(task + 1, rows); row < last;) {
        const int64_t image = row / height, begin = row % height;
        const int64_t end = std::min(begin + last - row, height), step = y_.dilation;
        const Stored* from = operands[0].host<Stored>() + image * in_[0];
        Stored* to = operands[result_].template host<Stored>() + image * out_[0];
        for (int64_t phase = begin; phase < std::min(begin + step, end); ++phase) {
          for (int64_t oy = phase; oy < end; oy += kRows * step) {
            const int count = kRows == 2 && oy + step < end ? 2 : 1;
            run_rows(operands, from, to + oy * out_[1], oy, count);
            if constexpr (!kQuantized) {
              for (int r = 0; r < count; ++r)
                epilogue_.finish(scratch, to + (oy + r * step) * out_[1], shape_[2], out_[2],
                                 shape_[3]);
            }
          }
        }
        row += end - begin;
      }
    });
  }

 private:
  int64_t first_row(int64_t task, int64_t rows) const {
    return task == tasks_ ? rows : rows * task / tasks_ / kRows * kRows;
  }

  // x86 is slow to multiply 32-bit integers, so it takes the low halves, with zero in the weight's
  // high one.
  TENTACL_INLINE static V load_weight(const T* weight, auto lanes) {
#ifdef __x86_64__
    if constexpr (kQuantized) return load(weight, lanes) & 0xffff;
#endif
    return load(weight, lanes);
  }
  TENTACL_INLINE static V add_tap(V x, V weight, V sum) {
#ifdef __x86_64__
    if constexpr (kQuantized) return add_short_products<kNative>(x, weight, sum);
#endif
    return fma(x, weight, sum);
  }

  // Wide rows go in stretches, so that all the channels of a cache line's neighbours follow soon.
  void run_rows(const Address* operands, const Stored* image, Stored* to, int64_t oy,
                int count) const {
    constexpr int64_t kStretchBytes = 8 << 10, kLeastStretch = 32;
    const int64_t outputs = shape_[2], step = x_.dilation;
    const int64_t stretch =
        step * std::max<int64_t>(kStretchBytes / (shape_[3] * sizeof(Stored)), kLeastStretch);
    for (int64_t begin = 0; begin < outputs; begin += stretch) {
      const int64_t end = std::min(begin + stretch, outputs);
      for_each_vector<N>(shape_[3], [&](int64_t c, auto lanes) {
        slide(operands, image + c, to + c, c, lanes, oy, count, begin, end);
      });
    }
  }

  template <class Lanes>
  TENTACL_INLINE void slide(const Address* operands, const Stored* image, Stored* row, int64_t c,
                            Lanes lanes, int64_t oy, int count, int64_t begin, int64_t end) const {
    const T* biases = this->biases(operands);
    const V bias = biases ? load(biases + c, lanes) : V{};
    V weights[kTaps][kTaps], padding{};
    const T* weight_row = operands[1].host<T>() + c;
    unroll<kTaps>([&](int ky) TENTACL_LAMBDA {
      const T* weight = opaque(weight_row);
      weight_row += weight_[1];
      unroll<kTaps>([&](int kx) TENTACL_LAMBDA {
        weights[ky][kx] = load_weight(weight, lanes);
        weight = opaque(weight + weight_[2]);
      });
    });
    if constexpr (kQuantized) padding = splat(biases[Requantize::Padding * table_stride_]);
    const auto finish = [&]() TENTACL_LAMBDA {
      if constexpr (kQuantized) {
        return [requantizer = Requantizer(biases + c, table_stride_, lanes), lanes](
                   Stored* to, V sum) TENTACL_LAMBDA { requantizer.store(to, sum, lanes); };
      } else {
        const V low = splat(epilogue_.clamps ? epilogue_.low : -INFINITY);
        const V high = splat(epilogue_.clamps ? epilogue_.high : INFINITY);
        return [=](Stored* to, V sum) TENTACL_LAMBDA { store(to, clamp(sum, low, high), lanes); };
      }
    }();

    const int64_t step = x_.dilation, pitch = step * in_[2], out_pitch = step * out_[2];
    const int64_t down = y_.dilation * in_[1], out_down = y_.dilation * out_[1];
    const int64_t top = y_.start(oy), width = x_.input;
    unsigned rows_inside = 0;
    unroll<kInputRows>([&](int i) TENTACL_LAMBDA {
      rows_inside |= unsigned(uint64_t(top + i * y_.dilation) < uint64_t(y_.input)) << i;
    });

    for (int64_t first = begin; first < std::min(begin + step, end); ++first) {
      int64_t x = x_.start(first);
      const Stored* from = image + top * in_[1] + x * in_[2];
      Stored* to = row + first * out_[2];
      V sums[kRows][kOpen];
      unroll<kRows * kOpen>([&](int i) TENTACL_LAMBDA { sums[i / kOpen][i % kOpen] = bias; });
      // The next column, which is this tap of the oldest window.
      const auto add_column = [&](auto tap) TENTACL_LAMBDA {
        const auto at = [&](int i) TENTACL_LAMBDA {
          if constexpr (kQuantized) return load_widened(from + i * down, lanes);
          if constexpr (!kQuantized) return load(from + i * down, lanes);
        };
        V column[kInputRows];
        const unsigned inside = uint64_t(x) < uint64_t(width) ? rows_inside : 0;
        if (inside == (1u << kInputRows) - 1) [[likely]] {
          unroll<kInputRows>([&](int i) TENTACL_LAMBDA { column[i] = at(i); });
        } else {
          unroll<kInputRows>([&](int i)
                                 TENTACL_LAMBDA { column[i] = inside >> i & 1 ? at(i) : padding; });
        }
        unroll<kTaps>([&](int ky) TENTACL_LAMBDA {
          unroll<tap / kStride + 1>([&](int w) TENTACL_LAMBDA {
            unroll<kRows>([&](int r) TENTACL_LAMBDA {
              sums[r][w] =
                  add_tap(column[r * kStride + ky], weights[ky][tap - w * kStride], sums[r][w]);
            });
          });
        });
        x += step, from += pitch;
      };
      unroll<kTaps - kStride>(add_column);
      for (int64_t ox = first; ox < end; ox += step, to += out_pitch) {
        unroll<kStride>([&](auto s) TENTACL_LAMBDA {
          add_column(std::integral_constant<int, kTaps - kStride + s>());
        });
        unroll<kRows>([&](int r) TENTACL_LAMBDA {
          if (r == 0 || r < count) finish(to + r * out_down, sums[r][0]);
          unroll<kOpen - 1>([&](int w) TENTACL_LAMBDA { sums[r][w] = sums[r][w + 1]; });
          sums[r][kOpen - 1] = bias;
        });
      }
    }
  }

  int64_t tasks_;
};

template <class Stored, bool kNative = false>
std::unique_ptr<Kernel> make(const Window& window, const Operands& operands) {
  const auto sized = [&]<int kTaps>() {
    return window.x.stride == 1 ? make_variant<Sliding<Stored, kTaps, 1, kNative>>("window.sliding",
                                                                                   window, operands)
                                : make_variant<Sliding<Stored, kTaps, 2, kNative>>(
                                      "window.sliding", window, operands);
  };
  return window.x.kernel == 3 ? sized.template operator()<3>() : sized.template operator()<5>();
}

template <class Stored>
std::unique_ptr<Kernel> make_quantized(const Window& window, const Operands& operands) {
  if constexpr (kVectorBytes == 64) {
    if (has_native_bytes()) return make<Stored, true>(window, operands);
  }
  return make<Stored>(window, operands);
}

}  // namespace

bool can_slide(const Window& window, DType dtype) {
  const WindowAxis &y = window.y, &x = window.x;
  return window.reduction == Window::Depthwise && (window.requantize || dtype == DType::Float32) &&
         y.kernel == x.kernel && (x.kernel == 3 || x.kernel == 5) && y.stride == x.stride &&
         (x.stride == 1 || (x.stride == 2 && y.dilation == 1 && x.dilation == 1));
}

std::unique_ptr<Kernel> make_sliding(const Window& window, const Operands& operands) {
  if (!window.requantize) return make<float>(window, operands);
  return operands[0].dtype() == DType::Int8 ? make_quantized<int8_t>(window, operands)
                                            : make_quantized<uint8_t>(window, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
