// Convolution as a matrix product. Patches of the image are gathered a tile at a time, straight
// into the cache-sized buffers that the product reads, so no im2col matrix ever exists.
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/kernels.h"
#include "ops/conv_as_gemm.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// Pixels are the rows of a, and the depth runs (y, x, channel).
template <class T>
class ChannelsLast final : public BlockedGemm<T> {
  using typename BlockedGemm<T>::Piece;
  using typename BlockedGemm<T>::Rows;

 public:
  ChannelsLast(const Conv& conv, const Operands& operands)
      : BlockedGemm<T>(conv_as_gemm(conv, operands, ConvOrder::ChannelsLast), conv.activation),
        y_(conv.y),
        x_(conv.x),
        strides_(operands[0].strides()),
        channels_(operands[1].shape()[3]) {
    const bool taps_touch = x_.dilation == 1 && strides_[2] == channels_;
    run_taps_ = taps_touch ? x_.kernel : 1;
  }

 private:
  // A patch is made of runs that are contiguous in the image: one tap each, or one row of taps.
  Rows fetch_rows(const T* image, Piece piece, Block<T> buffer) const override {
    const int64_t run = run_taps_ * channels_, first_run = piece.k / run;
    const int64_t first_ky = first_run * run_taps_ / x_.kernel;
    const int64_t first_kx = first_run * run_taps_ % x_.kernel;
    int64_t ox = piece.first % x_.output, oy = piece.first / x_.output % y_.output;
    image += piece.first / x_.output / y_.output * strides_[0];
    for (int64_t row = 0; row < piece.count; ++row) {
      T* to = buffer.data + row * buffer.row_stride;
      int64_t ky = first_ky, kx = first_kx, begin = piece.k - first_run * run;
      for (int64_t left = piece.depth; left > 0; begin = 0) {
        const int64_t end = std::min(run, begin + left);
        const int64_t y = y_.start(oy) + ky * y_.dilation, x = x_.start(ox) + kx * x_.dilation;
        const T* from = image + y * strides_[1] + x * strides_[2];
        if (y < 0 || y >= y_.input) {
          zero(to, end - begin);
        } else if (x >= 0 && x + run_taps_ <= x_.input) {
          copy(to, from + begin, end - begin);
        } else {
          const int64_t low =
              std::clamp(std::clamp<int64_t>(-x, 0, run_taps_) * channels_, begin, end);
          const int64_t high =
              std::clamp(std::clamp<int64_t>(x_.input - x, 0, run_taps_) * channels_, low, end);
          zero(to, low - begin);
          copy(to + low - begin, from + low, high - low);
          zero(to + high - begin, end - high);
        }
        to += end - begin;
        left -= end - begin;
        if ((kx += run_taps_) == x_.kernel) kx = 0, ++ky;
      }
      if (++ox < x_.output) continue;
      ox = 0;
      if (++oy == y_.output) oy = 0, image += strides_[0];
    }
    return {buffer.data, buffer.row_stride};
  }

  // Both write whole vectors; the next run overwrites the excess.
  TENTACL_INLINE static void zero(T* to, int64_t count) {
    for (int64_t i = 0; i < count; i += kLanes<T>) store(to + i, Vec<T>{});
  }
  TENTACL_INLINE static void copy(T* to, const T* from, int64_t count) {
    for_each_vector<kLanes<T>>(
        count, [&](int64_t i, auto lanes) TENTACL_LAMBDA { store(to + i, load(from + i, lanes)); });
  }

  const WindowAxis y_, x_;
  const Dims strides_;
  const int64_t channels_;
  int64_t run_taps_;
};

// Pixels are the columns of b, and the depth runs (channel, y, x). The weights are read in place.
template <class T>
class ChannelsFirst final : public BlockedGemm<T> {
  using typename BlockedGemm<T>::Piece;

 public:
  ChannelsFirst(const Conv& conv, const Operands& operands)
      : BlockedGemm<T>(conv_as_gemm(conv, operands, ConvOrder::ChannelsFirst), conv.activation,
                       false, conv.y.kernel * conv.x.kernel),
        y_(conv.y),
        x_(conv.x),
        strides_(operands[0].strides()) {}

  void prepare(std::span<const Address>) override {}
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
  const auto choice = choose_conv_order(operands);
  const std::string_view variant = choice.first;
  const ConvOrder order = choice.second;
  lay_out_for_gemm(operands, order);
  Operand& x = operands[0];
  if (order == ConvOrder::ChannelsLast && !x.info.is_unit(3)) x.relayout({x.shape(), x.dtype()});
  return with_accumulator_type(x.dtype(), [&]<class T>(T) {
    if (order == ConvOrder::ChannelsFirst)
      return make_variant<ChannelsFirst<T>>(variant, conv, operands);
    return make_variant<ChannelsLast<T>>(variant, conv, operands);
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
