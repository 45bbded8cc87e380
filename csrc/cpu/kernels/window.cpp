// Depthwise convolution and pooling: each output reduces a window of one channel. The lanes of a
// vector are channels where those lie together in memory, and otherwise neighbouring pixels.
#include <limits>

#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/requantize.h"
#include "cpu/kernels/window_kernel.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// Windows that are reduced side by side, to hide the latency of each one's chain of operations.
constexpr int kWindows = 4;
constexpr int64_t kTaskTaps = 256 << 10;
constexpr int64_t kMaxBandBytes = 128 << 10;

// The commonest windows are compiled with their size known, so that an input which neighbouring
// windows share is loaded once. No taps means any window.
struct Known {
  int taps, stride;
  bool matches(const WindowAxis& axis) const {
    return axis.kernel == taps && axis.stride == stride && axis.dilation == 1;
  }
};

template <class T, Window::Reduction kReduction, Known kKnown>
class Reducing : public WindowKernel<T> {
 protected:
  using Base = WindowKernel<T>;
  using Base::epilogue_, Base::x_, Base::y_;
  using V = Vec<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr int N = kLanes<T>;
  static constexpr T kPadding = kReduction != Window::Max ? T()
                                : Limits::has_infinity    ? -Limits::infinity()
                                                          : Limits::min();

  Reducing(const Window& window, const Operands& operands) : Base(window, operands) {
    if (kReduction != Window::Average) return;
    for (auto [axis, counts] : {std::pair(&y_, &row_counts_), std::pair(&x_, &column_counts_)}) {
      counts->reserve(axis->output + N + kWindows);  // Too many fail here, before memory fills.
      for (int64_t i = 0; i < axis->output; ++i)
        counts->push_back(axis->counted_taps(i, window.count_padding));
      counts->resize(axis->output + N + kWindows, 1);  // For outputs past the edge.
    }
  }

  // The windows are neighbours along one axis. tap(across, along) gives the vector that lies
  // `along` input positions from the start of the first, and weight(across, k) that of tap k.
  // divisor(w) is for an average.
  template <bool kSquare = false, int kCount, class Tap, class Weight, class Divisor>
  TENTACL_INLINE void reduce(V (&results)[kCount], const WindowAxis& across_axis,
                             const WindowAxis& axis, V bias, const Tap& tap, const Weight& weight,
                             const Divisor& divisor) const {
    const auto each = [](const auto& body) TENTACL_LAMBDA { unroll<kCount>(body); };
    each([&](int w)
             TENTACL_LAMBDA { results[w] = kReduction == Window::Max ? splat(kPadding) : bias; });
    // A window of any size is summed in two levels, which keeps the rounding error small.
    constexpr bool kTwoLevels = kKnown.taps == 0 && kReduction != Window::Max;
    V recent[kCount] = {};
    const auto settle = [&]() TENTACL_LAMBDA {
      if (kTwoLevels)
        each([&](int w) TENTACL_LAMBDA { results[w] += std::exchange(recent[w], V{}); });
    };
    int64_t unsettled = 0;
    const auto add_line = [&](int64_t across) TENTACL_LAMBDA {
      const auto add = [&](int w, int64_t k, V value) TENTACL_LAMBDA {
        V& total = kTwoLevels ? recent[w] : results[w];
        if constexpr (kReduction == Window::Max) total = maximum(total, value);
        if constexpr (kReduction == Window::Average) total += value;
        if constexpr (kReduction == Window::Depthwise) total = fma(value, weight(across, k), total);
      };
      if constexpr (kKnown.taps > 0) {
        unroll<(kCount - 1) * kKnown.stride + kKnown.taps>([&](auto along) TENTACL_LAMBDA {
          const V value = in_register(tap(across, along));
          each([&](auto w) TENTACL_LAMBDA {
            constexpr int k = along - w * kKnown.stride;
            if constexpr (k >= 0 && k < kKnown.taps) add(w, k, value);
          });
        });
      } else {
        for (int64_t k = 0; k < axis.kernel; ++k) {
          each([&](int w)
                   TENTACL_LAMBDA { add(w, k, tap(across, w * axis.stride + k * axis.dilation)); });
          if (++unsettled % Window::kTapsPerSum == 0) settle();
        }
      }
    };
    if constexpr (kSquare) {
      unroll<kKnown.taps>(add_line);
    } else {
      for (int64_t across = 0; across < across_axis.kernel; ++across) add_line(across);
    }
    settle();
    if constexpr (kReduction == Window::Average) {
      each([&](int w) TENTACL_LAMBDA { results[w] /= divisor(w); });
    }
    if (kReduction == Window::Depthwise && std::is_floating_point_v<T> && epilogue_.clamps) {
      const V low = splat(epilogue_.low), high = splat(epilogue_.high);
      each([&](int w) TENTACL_LAMBDA { results[w] = clamp(results[w], low, high); });
    }
  }

  std::vector<T> row_counts_, column_counts_;
};

// Reads the image in place. A task is some output rows. `Stored` differs from T if it is quantised.
template <class T, Window::Reduction kReduction, Known kKnown, class Stored = T>
class Channels final : public Reducing<T, kReduction, kKnown> {
  using Base = Reducing<T, kReduction, kKnown>;
  using Base::epilogue_, Base::in_, Base::N, Base::out_, Base::shape_, Base::x_, Base::y_;
  using typename Base::V;
  static constexpr bool kQuantized = !std::is_same_v<T, Stored>;

 public:
  Channels(const Window& window, const Operands& operands) : Base(window, operands) {
    const double row_taps = double(shape_[2]) * shape_[3] * y_.kernel * x_.kernel;
    task_rows_ = even_piece(ceil_div(shape_[0] * shape_[1], this->threads_),
                            std::max(1.0, kTaskTaps / row_taps));
  }

  void run(const Address* operands) const override {
    const int64_t rows = shape_[0] * shape_[1], task_rows = task_rows_;
    parallel_for(ceil_div(rows, task_rows), this->threads_, [&](int64_t task) {
      std::byte* scratch = thread_scratch(epilogue_.scratch_bytes());
      epilogue_.begin(scratch);
      for (int64_t row = task * task_rows; row < std::min(rows, (task + 1) * task_rows); ++row) {
        const int64_t image = row / shape_[1], oy = row % shape_[1];
        Stored* to =
            operands[this->result_].template host<Stored>() + image * out_[0] + oy * out_[1];
        const Stored* from = operands[0].host<Stored>() + image * in_[0];
        // Streaming audio models have rows of one output.
        constexpr int kFewest = kReduction == Window::Depthwise && sizeof(T) == 4 ? 1 : kWindows;
        shape_[2] == 1 ? run_row<kFewest>(operands, from, to, oy)
                       : run_row<kWindows>(operands, from, to, oy);
        if constexpr (!kQuantized) epilogue_.finish(scratch, to, shape_[2], out_[2], shape_[3]);
      }
    });
  }

 private:
  // Each vector of channels goes along a stretch of the row.
  template <int kCount>
  void run_row(const Address* operands, const Stored* image, Stored* row, int64_t oy) const {
    constexpr int64_t kStretchBytes = 8 << 10;
    const T *weights = this->weights(operands), *biases = this->biases(operands);
    const int64_t top = y_.start(oy), width = x_.input, height = y_.input, dilation = y_.dilation;
    const int64_t down = dilation * in_[1], pitch = in_[2], out_pitch = out_[2],
                  outputs = shape_[2];
    const int64_t weight_down = this->weight_[1], weight_across = this->weight_[2];
    const int64_t stride = x_.stride, origin = x_.start(0),
                  reach = (kCount - 1) * stride + x_.span();
    const int64_t stretch =
        round_up(std::max<int64_t>(kStretchBytes / (shape_[3] * sizeof(Stored)), 16), kCount);
    const bool has_all_rows = top >= 0 && top + y_.span() <= height;
    const V padding =
        splat(kQuantized ? biases[Requantize::Padding * this->table_stride_] : Base::kPadding);
    for (int64_t begin = 0; begin < outputs; begin += stretch) {
      for_each_vector<N>(shape_[3], [&](int64_t c, auto lanes) TENTACL_LAMBDA {
        const auto weight_at = [&](int64_t ky, int64_t kx) TENTACL_LAMBDA {
          return load(weights + c + ky * weight_down + kx * weight_across, lanes);
        };
        const V bias = biases ? load(biases + c, lanes) : V{};
        [[maybe_unused]] const auto finish = [&]() TENTACL_LAMBDA {
          if constexpr (kQuantized) return Requantizer(biases + c, this->table_stride_, lanes);
          if constexpr (!kQuantized) return 0;
        }();
        for (int64_t first = begin; first < std::min(begin + stretch, outputs); first += kCount) {
          const int64_t left = origin + first * stride;
          const Stored* const corner = image + top * in_[1] + left * pitch + c;
          V results[kCount];
          const auto reduce = [&](const auto& inside) TENTACL_LAMBDA {
            this->template reduce<(kKnown.taps > 0)>(
                results, y_, x_, bias,
                [&](int64_t ky, int64_t x) TENTACL_LAMBDA {
                  if (!inside(ky, x)) return padding;
                  const Stored* from = corner + ky * down + x * pitch;
                  if constexpr (kQuantized) return load_widened(from, lanes);
                  if constexpr (!kQuantized) return load(from, lanes);
                },
                weight_at,
                [&](int w) TENTACL_LAMBDA {
                  return splat(T(this->row_counts_[oy] * this->column_counts_[first + w]));
                });
          };
          if (has_all_rows && left >= 0 && left + reach <= width) {
            reduce([](int64_t, int64_t) { return true; });
          } else {
            reduce([&](int64_t ky, int64_t x) TENTACL_LAMBDA {
              return uint64_t(top + ky * dilation) < uint64_t(height) &&
                     uint64_t(left + x) < uint64_t(width);
            });
          }
          unroll<kCount>([&](int w) TENTACL_LAMBDA {
            if (w > 0 && first + w >= outputs) return;
            Stored* to = row + (first + w) * out_pitch + c;
            if constexpr (kQuantized) finish.store(to, results[w], lanes);
            if constexpr (!kQuantized) store(to, results[w], lanes);
          });
        }
      });
    }
  }

  int64_t task_rows_;
};

// The rows of one plane that some output rows need, copied with their padding. Columns are dealt
// into one phase per step of the stride, so that each tap of neighbouring outputs is one vector.
struct Band {
  Band(const WindowAxis& y, const WindowAxis& x, int lanes, int element_size)
      : phase_width(round_up(x.output, lanes) + (x.span() - 1) / x.stride),
        phases(std::min(x.stride, x.span())),
        pitch(phases * phase_width) {
    const int64_t fitting = kMaxBandBytes / element_size / pitch;
    const int64_t groups =
        fitting < y.span() ? 0 : ((fitting - y.span()) / y.stride + 1) / kWindows;
    fits = groups > 0;
    output_rows = fits ? even_piece(y.output, groups * kWindows, kWindows) : 1;
  }

  int64_t phase_width, phases, pitch, output_rows;
  bool fits;
};

// A task is one band of some planes.
template <class T, Window::Reduction kReduction, Known kKnown>
class Planes final : public Reducing<T, kReduction, kKnown> {
  using Base = Reducing<T, kReduction, kKnown>;
  using Base::epilogue_, Base::in_, Base::N, Base::out_, Base::shape_, Base::x_, Base::y_;
  using typename Base::V;

 public:
  Planes(const Window& window, const Operands& operands)
      : Base(window, operands), band_(y_, x_, N, sizeof(T)) {
    for (int64_t kx = 0; kx < x_.kernel; ++kx) {
      const int64_t x = kx * x_.dilation;
      tap_offsets_.push_back(x % x_.stride * band_.phase_width + x / x_.stride);
    }
    for (int64_t phase = 0; phase < band_.phases; ++phase) {
      const auto columns_before = [&](int64_t edge) {
        const int64_t distance = std::max<int64_t>(edge + x_.pad_before - phase, 0);
        return std::min(ceil_div(distance, x_.stride), band_.phase_width);
      };
      phase_columns_.push_back({columns_before(0), columns_before(x_.input)});
    }
  }

  void run(const Address* operands) const override {
    const int64_t planes = shape_[0] * shape_[3], bands = ceil_div(y_.output, band_.output_rows);
    const double band_taps = double(band_.output_rows) * band_.phase_width * y_.kernel * x_.kernel;
    const int64_t task_planes = std::max(1.0, kTaskTaps / band_taps);
    parallel_for(ceil_div(planes, task_planes) * bands, this->threads_, [&](int64_t task) {
      const int64_t oy = task % bands * band_.output_rows, first = task / bands * task_planes;
      const int64_t rows = std::min(band_.output_rows, y_.output - oy);
      const int64_t height = (round_up(rows, kWindows) - 1) * y_.stride + y_.span();
      std::byte* scratch = thread_scratch(epilogue_.scratch_bytes() + kMaxBandBytes);
      T* band = reinterpret_cast<T*>(scratch + epilogue_.scratch_bytes());
      epilogue_.begin(scratch);
      fill(band, Base::kPadding, height * band_.pitch);  // Every plane overwrites the same part.
      for (int64_t plane = first; plane < std::min(planes, first + task_planes); ++plane) {
        const int64_t image = plane / shape_[3], c = plane % shape_[3];
        gather(band, operands[0].host<T>() + image * in_[0] + c * in_[3], y_.start(oy), height);
        T* to = operands[this->result_].template host<T>() + image * out_[0] + c * out_[3];
        run_band(operands, band, to + oy * out_[1], c, oy, rows);
        epilogue_.finish(scratch, to + oy * out_[1], rows, out_[1], x_.output);
      }
    });
  }

 private:
  void gather(T* band, const T* plane, int64_t top, int64_t height) const {
    const int64_t first = std::max<int64_t>(top, 0), end = std::min(top + height, y_.input);
    for (int64_t phase = 0; phase < band_.phases; ++phase) {
      const auto [low, high] = phase_columns_[phase];
      const T* from = plane + first * in_[1] + (x_.start(low) + phase) * in_[2];
      T* to = band + (first - top) * band_.pitch + phase * band_.phase_width + low;
      copy_block<T>({to, band_.pitch, 1}, {from, in_[1], x_.stride * in_[2]}, end - first,
                    high - low);
    }
  }

  // The windows side by side are the same columns of consecutive rows.
  void run_band(const Address* operands, const T* band, T* to, int64_t channel, int64_t oy,
                int64_t rows) const {
    const T *weights = this->weights(operands), *biases = this->biases(operands);
    if (weights) weights += channel * this->weight_[0];
    const int64_t weight_down = this->weight_[1], weight_across = this->weight_[2];
    const int64_t pitch = band_.pitch, out_pitch = out_[1];
    const int64_t* offsets = tap_offsets_.data();
    const V bias = splat(biases ? biases[channel] : T());
    for (int64_t first = 0; first < rows; first += kWindows) {
      const T* corner = band + first * y_.stride * pitch;
      for_each_vector<N>(x_.output, [&](int64_t ox, auto lanes) TENTACL_LAMBDA {
        V results[kWindows];
        this->reduce(
            results, x_, y_, bias,
            [&](int64_t kx, int64_t y)
                TENTACL_LAMBDA { return load(corner + ox + offsets[kx] + y * pitch); },
            [&](int64_t kx, int64_t ky)
                TENTACL_LAMBDA { return splat(weights[kx * weight_across + ky * weight_down]); },
            [&](int w) TENTACL_LAMBDA {
              return this->row_counts_[oy + first + w] * load(&this->column_counts_[ox]);
            });
        unroll<kWindows>([&](int w) TENTACL_LAMBDA {
          if (first + w < rows) store(to + (first + w) * out_pitch + ox, results[w], lanes);
        });
      });
    }
  }

  const Band band_;
  std::vector<int64_t> tap_offsets_;
  std::vector<std::pair<int64_t, int64_t>> phase_columns_;  // Those inside the image.
};

// Compares the vector operations of each variant, with those of the transpositions that it needs.
bool planes_are_faster(const Window& window, const Operands& operands, int lanes) {
  const TensorInfo &in = operands[0].info, &out = operands.back().info;
  const double taps = double(window.y.kernel) * window.x.kernel + 3;
  const auto copy_cost = [&](const TensorInfo& image, int axis) {
    return image.is_unit(axis) ? 0 : image.size() * (image.shape[3] < lanes ? 1.0 : 8.0 / lanes);
  };
  const auto vectors = [&](int axis) {
    return double(out.size() / out.shape[axis]) * ceil_div(out.shape[axis], lanes);
  };
  const double gather_cost =
      in.size() * (in.is_unit(2) && window.x.stride <= 2 ? 3.0 / lanes : 1.5);
  return vectors(2) * taps + gather_cost + copy_cost(out, 2) <
         vectors(3) * taps + copy_cost(in, 3) + copy_cost(out, 3);
}

// Uses the first of the known windows that matches; the last stands for any.
template <class T, class Stored, Window::Reduction kReduction, Known kKnown, Known... kOthers>
std::unique_ptr<Kernel> make(std::string_view variant, const Window& window,
                             const Operands& operands) {
  const bool planes = variant == "window.planes";
  if constexpr (sizeof...(kOthers) > 0) {
    if (!kKnown.matches(planes ? window.y : window.x) ||
        (!planes && window.y.kernel != kKnown.taps) ||
        window.y.kernel * window.x.kernel > Window::kTapsPerSum) {
      return make<T, Stored, kReduction, kOthers...>(variant, window, operands);
    }
  }
  if constexpr (std::is_same_v<T, Stored>) {
    if (planes) return make_variant<Planes<T, kReduction, kKnown>>(variant, window, operands);
  }
  // Known depthwise windows slide.
  constexpr Known kSize = kReduction == Window::Depthwise ? Known{} : kKnown;
  return make_variant<Channels<T, kReduction, kSize, Stored>>(variant, window, operands);
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Window& window, Operands& operands) {
  const DType dtype = operands[0].dtype();
  const int lanes = kVectorBytes / size_of(dtype);
  const auto variant = choose_variant({
      {"window.planes", !window.requantize && Band(window.y, window.x, lanes, size_of(dtype)).fits,
       planes_are_faster(window, operands, lanes)},
      {"window.sliding", can_slide(window, dtype), true},
      {"window.channels", true, true},
  });
  const auto make_innermost = [](Operand& operand, const Dims& order) {
    if (!operand.info.is_unit(order.back())) operand.relayout(operand.info.packed(order));
  };
  if (operands.size() == 4) make_innermost(operands[2], {0});
  if (variant == "window.planes") {
    make_innermost(operands.back(), {0, 3, 1, 2});
  } else {
    make_innermost(operands[0], {0, 1, 2, 3});
    make_innermost(operands.back(), {0, 1, 2, 3});
    if (operands.size() > 2) make_innermost(operands[1], {3, 1, 2, 0});
  }
  if (variant == "window.sliding") return make_sliding(window, operands);
  constexpr Known kAny{}, k2By2{2, 2}, k3{3, 1}, k3By2{3, 2}, k5{5, 1}, k5By2{5, 2};
  constexpr auto kDepthwise = Window::Depthwise;
  if (window.requantize) {
    return dtype == DType::Int8
               ? make<int32_t, int8_t, kDepthwise, kAny>(variant, window, operands)
               : make<int32_t, uint8_t, kDepthwise, kAny>(variant, window, operands);
  }
  if (window.reduction == Window::Max) {
    if (dtype == DType::Float32)
      return make<float, float, Window::Max, k2By2, k3By2, kAny>(variant, window, operands);
    return with_number_type(dtype, [&]<class T>(T) {
      return make<T, T, Window::Max, kAny>(variant, window, operands);
    });
  }
  if (window.reduction == Window::Average) {
    return dtype == DType::Float32
               ? make<float, float, Window::Average, kAny>(variant, window, operands)
               : make<double, double, Window::Average, kAny>(variant, window, operands);
  }
  if (dtype == DType::Float32)
    return make<float, float, kDepthwise, k3, k3By2, k5, k5By2, kAny>(variant, window, operands);
  return with_accumulator_type(
      dtype, [&]<class T>(T) { return make<T, T, kDepthwise, kAny>(variant, window, operands); });
}

}  // namespace tentacl::cpu::TENTACL_ISA
