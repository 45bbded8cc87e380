// Convolution as a matrix product. Patches of the image are gathered a tile at a time, straight
// into the cache-sized buffers that the product reads, so no im2col matrix ever exists.
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/winograd.h"
#include "ops/conv_as_gemm.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// Pixels are the rows of a, and the depth runs (y, x, channel).
template <class T>
class ChannelsLast final : public BlockedGemm<T> {
  using typename BlockedGemm<T>::Piece;
  using typename BlockedGemm<T>::Gathering;

 public:
  ChannelsLast(const Conv& conv, const Operands& operands)
      : BlockedGemm<T>(
            conv_as_gemm(conv, operands, ConvOrder::ChannelsLast), conv.product, false,
            reads_in_place(conv, operands) ? run_taps(conv, operands) * operands[1].shape()[3] : 1),
        y_(conv.y),
        x_(conv.x),
        strides_(operands[0].strides()),
        channels_(operands[1].shape()[3]),
        run_taps_(run_taps(conv, operands)),
        inner_(reads_in_place(conv, operands) ? inner_columns(x_) : std::array<int64_t, 2>{}) {
    for (int64_t ky = 0; ky < y_.kernel; ++ky) {
      for (int64_t kx = 0; kx < x_.kernel; kx += run_taps_) {
        runs_.push_back({ky * y_.dilation, kx * x_.dilation});
        offsets_.push_back(runs_.back().y * strides_[1] + runs_.back().x * strides_[2]);
      }
    }
  }

 private:
  // A patch is made of runs that are contiguous in the image: one tap each, or one row of taps.
  struct Run {
    int64_t y, x;  // From the window's corner.
  };
  struct Corner {
    int64_t y, x;
    const T* data;
  };

  static int64_t run_taps(const Conv& conv, const Operands& operands) {
    const bool taps_touch =
        conv.x.dilation == 1 && operands[0].strides()[2] == operands[1].shape()[3];
    return taps_touch ? conv.x.kernel : 1;
  }

  // The outputs of a row whose windows need no padding.
  static std::array<int64_t, 2> inner_columns(const WindowAxis& x) {
    const int64_t room = x.input + x.pad_before - x.span();
    return {ceil_div(x.pad_before, x.stride),
            room < 0 ? 0 : std::min(room / x.stride + 1, x.output)};
  }

  // Reading the inner patches where they lie leaves small tiles at the borders. That pays unless
  // the image is narrow, or each gathered patch would serve many columns.
  static bool reads_in_place(const Conv& conv, const Operands& operands) {
    const auto [first, end] = inner_columns(conv.x);
    return end - first >= kTallRows && operands[1].shape()[0] / conv.groups <= 2 * kPanelWidth<T> &&
           run_taps(conv, operands) * operands[1].shape()[3] * sizeof(T) <= 2048;
  }

  Rows<T> fetch_rows(const T* image, Piece piece, Gathering into) const override {
    const int64_t length = run_taps_ * channels_, line = piece.first / x_.output;
    int64_t ox = piece.first - line * x_.output, oy = line;
    if (line >= y_.output) image += line / y_.output * strides_[0], oy %= y_.output;
    const auto is_inner = [&] {
      return ox >= inner_[0] && ox < inner_[1] && y_.start(oy) >= 0 &&
             y_.start(oy) + y_.span() <= y_.input;
    };
    const size_t first_run = piece.k == 0 ? 0 : piece.k / length;
    if (is_inner()) {
      const size_t runs =
          piece.depth == length * std::ssize(runs_) ? runs_.size() : piece.depth / length;
      return {image + y_.start(oy) * strides_[1] + x_.start(ox) * strides_[2],
              x_.stride * strides_[2],
              int(std::min(piece.count, inner_[1] - ox)),
              length,
              {&offsets_[first_run], runs}};
    }

    Corner corners[kTallRows];
    bool inside = true;
    int rows = 0;
    for (; rows < std::min<int64_t>(piece.count, this->gathered_rows()) && !is_inner(); ++rows) {
      const int64_t y = y_.start(oy), x = x_.start(ox);
      corners[rows] = {y, x, image + y * strides_[1] + x * strides_[2]};
      inside &= y >= 0 && y + y_.span() <= y_.input && x >= 0 && x + x_.span() <= x_.input;
      if (++ox < x_.output) continue;
      ox = 0;
      if (++oy == y_.output) oy = 0, image += strides_[0];
    }
    const int64_t pitch = into.rows.row_stride;
    size_t run = first_run;
    for (int64_t done = 0, begin = piece.k - run * length; done < piece.depth; begin = 0, ++run) {
      const int64_t count = std::min(length - begin, piece.depth - done);
      T* const to = into.rows.data + done;
      if (inside && rows == kTileRows) {
        const int64_t offset = offsets_[run] + begin;
        for_each_vector<kLanes<T>>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
          unroll<kTileRows>([&](int row) TENTACL_LAMBDA {
            store(to + row * pitch + i, load(corners[row].data + offset + i, lanes));
          });
        });
      } else {
        for (int row = 0; row < rows; ++row)
          copy_clipped(to + row * pitch, corners[row], run, begin, begin + count, into.padding);
      }
      done += count;
    }
    return {into.rows.data, pitch, rows, piece.depth};
  }

  // Elements [begin, end) of a run, with padding where it leaves the image.
  void copy_clipped(T* to, Corner corner, size_t run, int64_t begin, int64_t end, T padding) const {
    const int64_t y = corner.y + runs_[run].y, x = corner.x + runs_[run].x;
    if (y < 0 || y >= y_.input) return pad(to, end - begin, padding);
    const auto elements_before = [&](int64_t edge) {
      return std::clamp(std::clamp<int64_t>(edge - x, 0, run_taps_) * channels_, begin, end);
    };
    const int64_t low = elements_before(0), high = elements_before(x_.input);
    pad(to, low - begin, padding);
    copy(to + low - begin, corner.data + offsets_[run] + low, high - low);
    pad(to + high - begin, end - high, padding);
  }

  // Both write whole vectors; the next run overwrites the excess.
  TENTACL_INLINE static void pad(T* to, int64_t count, T value) {
    for (int64_t i = 0; i < count; i += kLanes<T>) store(to + i, splat(value));
  }
  TENTACL_INLINE static void copy(T* to, const T* from, int64_t count) {
    for_each_vector<kLanes<T>>(
        count, [&](int64_t i, auto lanes) TENTACL_LAMBDA { store(to + i, load(from + i, lanes)); });
  }

  const WindowAxis y_, x_;
  const Dims strides_;
  const int64_t channels_, run_taps_;
  const std::array<int64_t, 2> inner_;  // Empty unless patches are read in place.
  std::vector<Run> runs_;
  std::vector<int64_t> offsets_;
};

// Pixels are the columns of b, and the depth runs (channel, y, x). The weights are read in place.
template <class T>
class ChannelsFirst final : public BlockedGemm<T> {
  using typename BlockedGemm<T>::Piece;

 public:
  ChannelsFirst(const Conv& conv, const Operands& operands)
      : BlockedGemm<T>(conv_as_gemm(conv, operands, ConvOrder::ChannelsFirst), conv.product, false,
                       conv.y.kernel * conv.x.kernel),
        y_(conv.y),
        x_(conv.x),
        strides_(operands[0].strides()) {}

  void prepare(std::span<const ConstantSource>) override {}
  void run(const Address* operands) const override {
    Address swapped[4] = {operands[1], operands[0], operands[2]};
    if (this->has_bias()) swapped[3] = operands[3];
    BlockedGemm<T>::run(swapped);
  }

 private:
  // For one tap, the panel's pixels in one output row are one strided run in every channel.
  void fill_panel(const T* image, Piece piece, T* panel) const override {
    const int64_t taps = y_.kernel * x_.kernel, channels = piece.depth / taps;
    const int64_t channel_stride = taps * piece.panel_stride();
    image += piece.k / taps * strides_[3];
    const auto zero = [&](T* to, int64_t count) TENTACL_LAMBDA {
      for (int64_t c = 0; count > 0 && c < channels; ++c) fill(to + c * channel_stride, T(), count);
    };
    int64_t oy = piece.first / x_.output, ox = piece.first % x_.output;
    for (int64_t done = 0; done < piece.count; ox = 0, ++oy) {
      const int64_t count = std::min(x_.output - ox, piece.count - done);
      for (int64_t kx = 0; kx < x_.kernel; ++kx) {
        const int64_t x = x_.start(ox) + kx * x_.dilation;
        const auto pixels_before = [&](int64_t edge) {
          return std::min(ceil_div(std::max<int64_t>(edge - x, 0), x_.stride), count);
        };
        const int64_t low = pixels_before(0), high = pixels_before(x_.input);
        for (int64_t ky = 0; ky < y_.kernel; ++ky) {
          const int64_t y = y_.start(oy) + ky * y_.dilation;
          T* to = panel + (ky * x_.kernel + kx) * piece.panel_stride() + done;
          if (y < 0 || y >= y_.input) {
            zero(to, count);
            continue;
          }
          const T* from = image + y * strides_[1] + (x + low * x_.stride) * strides_[2];
          zero(to, low);
          copy_block<T>({to + low, channel_stride, 1}, {from, strides_[3], x_.stride * strides_[2]},
                        channels, high - low);
          zero(to + high, count - high);
        }
      }
      done += count;
    }
  }

  const WindowAxis y_, x_;
  const Dims strides_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Conv& conv, Operands& operands) {
  const bool is_direct = is_forced("conv.channels_last") || is_forced("conv.channels_first");
  if (suits_winograd(conv, operands) &&
      (is_forced("conv.winograd") || (!is_direct && winograd_is_faster(operands))))
    return make_winograd(conv, operands);
  const auto choice = choose_conv_order(conv, operands);
  const std::string_view variant = choice.first;
  const ConvOrder order = choice.second;
  lay_out_for_gemm(operands, order);
  Operand& x = operands[0];
  if (order == ConvOrder::ChannelsLast && !x.info.is_unit(3)) x.relayout({x.shape(), x.dtype()});
  return with_product_type(conv.product.requantize, x.dtype(), [&]<class T>(T) {
    if (order == ConvOrder::ChannelsFirst)
      return make_variant<ChannelsFirst<T>>(variant, conv, operands);
    return make_variant<ChannelsLast<T>>(variant, conv, operands);
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
