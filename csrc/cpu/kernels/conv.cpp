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
  using typename BlockedGemm<T>::Rows;

 public:
  ChannelsLast(const Conv& conv, const Operands& operands)
      : BlockedGemm<T>(conv_as_gemm(conv, operands, ConvOrder::ChannelsLast), conv.product),
        y_(conv.y),
        x_(conv.x),
        strides_(operands[0].strides()),
        channels_(operands[1].shape()[3]) {
    const bool taps_touch = x_.dilation == 1 && strides_[2] == channels_;
    run_taps_ = taps_touch ? x_.kernel : 1;
    for (int64_t ky = 0; ky < y_.kernel; ++ky) {
      for (int64_t kx = 0; kx < x_.kernel; kx += run_taps_) {
        const int64_t y = ky * y_.dilation, x = kx * x_.dilation;
        runs_.push_back({y, x, y * strides_[1] + x * strides_[2]});
      }
    }
  }

 private:
  // A patch is made of runs that are contiguous in the image: one tap each, or one row of taps.
  struct Run {
    int64_t y, x, offset;  // From the window's corner.
  };
  struct Corner {
    int64_t y, x;
    const T* data;
  };

  Rows fetch_rows(const T* image, Piece piece, Block<T> buffer) const override {
    Corner corners[kTileRows];
    bool inside = true;
    int64_t ox = piece.first % x_.output, oy = piece.first / x_.output % y_.output;
    image += piece.first / x_.output / y_.output * strides_[0];
    for (int row = 0; row < piece.count; ++row) {
      const int64_t y = y_.start(oy), x = x_.start(ox);
      corners[row] = {y, x, image + y * strides_[1] + x * strides_[2]};
      inside &= y >= 0 && y + y_.span() <= y_.input && x >= 0 && x + x_.span() <= x_.input;
      if (++ox < x_.output) continue;
      ox = 0;
      if (++oy == y_.output) oy = 0, image += strides_[0];
    }
    const int64_t length = run_taps_ * channels_;
    const Run* run = &runs_[piece.k / length];
    for (int64_t done = 0, begin = piece.k % length; done < piece.depth; begin = 0, ++run) {
      const int64_t count = std::min(length - begin, piece.depth - done);
      T* const to = buffer.data + done;
      if (inside && piece.count == kTileRows) {
        const int64_t offset = run->offset + begin;
        for_each_vector<kLanes<T>>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
          unroll<kTileRows>([&](int row) TENTACL_LAMBDA {
            store(to + row * buffer.row_stride + i, load(corners[row].data + offset + i, lanes));
          });
        });
      } else {
        for (int row = 0; row < piece.count; ++row) {
          copy_clipped(to + row * buffer.row_stride, corners[row], *run, begin, begin + count);
        }
      }
      done += count;
    }
    return {buffer.data, buffer.row_stride};
  }

  // Elements [begin, end) of a run, with zeros where it leaves the image.
  void copy_clipped(T* to, Corner corner, Run run, int64_t begin, int64_t end) const {
    const int64_t y = corner.y + run.y, x = corner.x + run.x;
    if (y < 0 || y >= y_.input) return zero(to, end - begin);
    const auto elements_before = [&](int64_t edge) {
      return std::clamp(std::clamp<int64_t>(edge - x, 0, run_taps_) * channels_, begin, end);
    };
    const int64_t low = elements_before(0), high = elements_before(x_.input);
    zero(to, low - begin);
    copy(to + low - begin, corner.data + run.offset + low, high - low);
    zero(to + high - begin, end - high);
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
  std::vector<Run> runs_;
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
