// Convolution as a matrix product. Patches of the image are gathered a tile at a time, straight
// into the cache-sized buffers that the product reads, so no im2col matrix ever exists.
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/winograd.h"
#include "ops/conv_as_gemm.h"
#include "ops/variants.h"
#include "ops/winograd.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// Pixels are the rows of a, and the depth runs (y, x, channel). A patch is made of runs that are
// contiguous in the image: one tap each, or one row of taps.
template <class T>
class ChannelsLast : public BlockedGemm<T> {
 protected:
  ChannelsLast(const Conv& conv, const Operands& operands, bool whole_runs)
      : BlockedGemm<T>(conv_as_gemm(conv, operands, ConvOrder::ChannelsLast), conv.product, false,
                       whole_runs ? run_taps(conv, operands) * operands[1].shape()[3] : 1),
        y_(conv.y),
        x_(conv.x),
        strides_(operands[0].strides()),
        channels_(operands[1].shape()[3]),
        run_taps_(run_taps(conv, operands)),
        run_length_(run_taps_ * channels_) {
    for (int64_t ky = 0; ky < y_.kernel; ++ky) {
      for (int64_t kx = 0; kx < x_.kernel; kx += run_taps_) {
        runs_.push_back({ky * y_.dilation, kx * x_.dilation});
        offsets_.push_back(runs_.back().y * strides_[1] + runs_.back().x * strides_[2]);
      }
    }
  }

  static int64_t run_taps(const Conv& conv, const Operands& operands) {
    const bool taps_touch =
        conv.x.dilation == 1 && operands[0].strides()[2] == operands[1].shape()[3];
    return taps_touch ? conv.x.kernel : 1;
  }

  struct Pixel {
    const T* image;
    int64_t y, x;
  };
  Pixel output_pixel(const T* images, int64_t row) const {
    const int64_t line = row / x_.output, x = row - line * x_.output;
    if (line < y_.output) return {images, line, x};
    return {images + line / y_.output * strides_[0], line % y_.output, x};
  }

  // Both write whole vectors; what comes next overwrites the excess.
  TENTACL_INLINE static void pad(T* to, int64_t count, T value) {
    for (int64_t i = 0; i < count; i += kLanes<T>) store(to + i, splat(value));
  }
  TENTACL_INLINE static void copy(T* to, const T* from, int64_t count) {
    for_each_vector<kLanes<T>>(
        count, [&](int64_t i, auto lanes) TENTACL_LAMBDA { store(to + i, load(from + i, lanes)); });
  }

  struct Run {
    int64_t y, x;  // From the window's corner.
  };
  const WindowAxis y_, x_;
  const Dims strides_;
  const int64_t channels_, run_taps_, run_length_;
  std::vector<Run> runs_;
  std::vector<int64_t> offsets_;
};

// Gathers each patch. Its tiles can span lines, and so are whole even on a narrow image.
template <class T>
class Patches final : public ChannelsLast<T> {
  using Base = ChannelsLast<T>;
  using Base::channels_, Base::offsets_, Base::run_length_, Base::strides_, Base::x_, Base::y_;
  using typename Base::Gathering, typename Base::Piece;

 public:
  Patches(const Conv& conv, const Operands& operands) : Base(conv, operands, false) {}

 private:
  struct Corner {
    int64_t y, x;
    const T* data;
  };

  Rows<T> fetch_rows(const T* images, Piece piece, Gathering into) const override {
    auto [image, oy, ox] = this->output_pixel(images, piece.first);
    Corner corners[kTallRows];
    bool inside = true;
    const int rows = std::min<int64_t>(piece.count, this->gathered_rows());
    for (int row = 0; row < rows; ++row) {
      const int64_t y = y_.start(oy), x = x_.start(ox);
      corners[row] = {y, x, image + y * strides_[1] + x * strides_[2]};
      inside &= y >= 0 && y + y_.span() <= y_.input && x >= 0 && x + x_.span() <= x_.input;
      if (++ox < x_.output) continue;
      ox = 0;
      if (++oy == y_.output) oy = 0, image += strides_[0];
    }
    const int64_t pitch = into.rows.row_stride;
    size_t run = piece.k == 0 ? 0 : piece.k / run_length_;
    for (int64_t done = 0, begin = piece.k - run * run_length_; done < piece.depth;
         begin = 0, ++run) {
      const int64_t count = std::min(run_length_ - begin, piece.depth - done);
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
    const int64_t y = corner.y + this->runs_[run].y, x = corner.x + this->runs_[run].x;
    if (y < 0 || y >= y_.input) return Base::pad(to, end - begin, padding);
    const auto elements_before = [&](int64_t edge) {
      return std::clamp(std::clamp<int64_t>(edge - x, 0, this->run_taps_) * channels_, begin, end);
    };
    const int64_t low = elements_before(0), high = elements_before(x_.input);
    Base::pad(to, low - begin, padding);
    Base::copy(to + low - begin, corner.data + offsets_[run] + low, high - low);
    Base::pad(to + high - begin, end - high, padding);
  }
};

// Reads the patches of a line where they lie: in the image or, at its borders, in a padded copy of
// the strip that they cover.
template <class T>
class Strips final : public ChannelsLast<T> {
  using Base = ChannelsLast<T>;
  using Base::channels_, Base::run_length_, Base::runs_, Base::strides_, Base::x_, Base::y_;
  using typename Base::Gathering, typename Base::Piece;

 public:
  static bool can_run(const Conv& conv, const Operands& operands) {
    constexpr int64_t kMostBytes = 256 << 10;
    return run_bytes(conv, operands) <= 2048 && conv.x.stride <= kMostBytes &&
           width_of(conv.x, kTallRows) <= kMostBytes / column_bytes(conv, operands);
  }

  // Not if the lines are short of a tile, or each gathered patch would serve many columns.
  static bool is_faster(const Conv& conv, const Operands& operands) {
    const int64_t columns = operands[1].shape()[0] / conv.groups;
    const bool is_scattered = run_bytes(conv, operands) < kVectorBytes;
    return conv.x.output >= (is_scattered ? 4 : 8) && columns <= 2 * kPanelWidth<T>;
  }

  Strips(const Conv& conv, const Operands& operands)
      : Base(conv, operands, true),
        pixels_(std::max<int64_t>(
            kStripBytes / column_bytes(conv, operands) / x_.stride / kTallRows * kTallRows,
            kTallRows)),
        pitch_(width_of(x_, std::min(pixels_, x_.output)) * channels_),
        inner_end_(x_.input + x_.pad_before < x_.span()
                       ? 0
                       : (x_.input + x_.pad_before - x_.span()) / x_.stride + 1) {
    for (const auto& run : runs_)
      strip_offsets_.push_back(run.y / y_.dilation * pitch_ + run.x * channels_);
  }

 private:
  static constexpr int64_t kStripBytes = 10 << 10;

  static int64_t run_bytes(const Conv& conv, const Operands& operands) {
    return Base::run_taps(conv, operands) * operands[1].shape()[3] * sizeof(T);
  }
  static int64_t column_bytes(const Conv& conv, const Operands& operands) {
    return conv.y.kernel * operands[1].shape()[3] * sizeof(T);
  }
  static int64_t width_of(const WindowAxis& x, int64_t pixels) {
    return (pixels - 1) * x.stride + x.span();
  }

  int64_t room_to_gather() const override { return y_.kernel * pitch_ + kLanes<T>; }

  Rows<T> fetch_rows(const T* images, Piece piece, Gathering into) const override {
    const auto [image, oy, ox] = this->output_pixel(images, piece.first);
    const int64_t top = y_.start(oy), left = x_.start(ox);
    const size_t first_run = piece.k == 0 ? 0 : piece.k / run_length_;
    const size_t runs =
        piece.depth == run_length_ * std::ssize(runs_) ? runs_.size() : piece.depth / run_length_;
    int64_t count = std::min(piece.count, x_.output - ox);
    if (top >= 0 && top + y_.span() <= y_.input && left >= 0) {
      const int64_t room = inner_end_ - ox;
      const int64_t inner = room >= count ? count : room / kTallRows * kTallRows;
      if (inner == count || (inner > 0 && count > pixels_)) {
        return {image + top * strides_[1] + left * strides_[2],
                x_.stride * strides_[2],
                int(inner),
                run_length_,
                {&this->offsets_[first_run], runs}};
      }
    }
    count = std::min(count, pixels_);
    const int64_t width = width_of(x_, count);
    const int64_t low = std::clamp<int64_t>(-left, 0, width);
    const int64_t high = std::clamp(x_.input - left, low, width);
    T* to = into.rows.data;
    for (int64_t ky = 0, y = top; ky < y_.kernel; ++ky, y += y_.dilation, to += pitch_) {
      if (y < runs_[first_run].y + top || y > runs_[first_run + runs - 1].y + top) continue;
      if (y < 0 || y >= y_.input) {
        Base::pad(to, width * channels_, into.padding);
        continue;
      }
      const T* from = image + y * strides_[1] + (left + low) * strides_[2];
      Base::pad(to, low * channels_, into.padding);
      if (strides_[2] == channels_) {
        Base::copy(to + low * channels_, from, (high - low) * channels_);
      } else {
        copy_block<T>({to + low * channels_, channels_, 1}, {from, strides_[2], 1}, high - low,
                      channels_);
      }
      Base::pad(to + high * channels_, (width - high) * channels_, into.padding);
    }
    return {into.rows.data,
            x_.stride * channels_,
            int(count),
            run_length_,
            {&strip_offsets_[first_run], runs}};
  }

  const int64_t pixels_, pitch_;  // Of a strip.
  const int64_t inner_end_;       // The first output whose window passes the right edge.
  std::vector<int64_t> strip_offsets_;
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
    const int64_t tap_row_stride = x_.kernel * piece.panel_stride();
    image += piece.k / taps * strides_[3];
    const auto zero = [&](T* to, int64_t count) TENTACL_LAMBDA {
      for (int64_t c = 0; count > 0 && c < channels; ++c) fill(to + c * channel_stride, T(), count);
    };
    int64_t oy = piece.first / x_.output, ox = piece.first % x_.output;
    for (int64_t done = 0; done < piece.count; ox = 0, ++oy) {
      const int64_t count = std::min(x_.output - ox, piece.count - done);
      const auto taps_before = [&](int64_t edge) {
        return ceil_div(std::clamp<int64_t>(edge - y_.start(oy), 0, y_.span()), y_.dilation);
      };
      const int64_t top = taps_before(0), bottom = taps_before(y_.input);
      for (int64_t kx = 0; kx < x_.kernel; ++kx) {
        const int64_t x = x_.start(ox) + kx * x_.dilation;
        const auto pixels_before = [&](int64_t edge) {
          if (edge - x > (count - 1) * x_.stride) return count;
          return edge > x ? ceil_div(edge - x, x_.stride) : 0;
        };
        const int64_t low = pixels_before(0), high = pixels_before(x_.input);
        T* const column = panel + kx * piece.panel_stride() + done;
        for (int64_t ky = 0; ky < y_.kernel; ++ky) {
          const bool inside = ky >= top && ky < bottom;
          zero(column + ky * tap_row_stride, inside ? low : count);
          if (inside) zero(column + ky * tap_row_stride + high, count - high);
        }
        // The longer of the two axes goes in one call.
        struct Axis {
          int64_t count, to, from;
        } outer{bottom - top, tap_row_stride, y_.dilation * strides_[1]},
            inner{channels, channel_stride, strides_[3]};
        const T* from = image + (y_.start(oy) + top * y_.dilation) * strides_[1] +
                        (x + low * x_.stride) * strides_[2];
        if (outer.count > inner.count) std::swap(outer, inner);
        for (int64_t i = 0; i < outer.count; ++i) {
          copy_block<T>({column + top * tap_row_stride + low + i * outer.to, inner.to, 1},
                        {from + i * outer.from, inner.from, x_.stride * strides_[2]}, inner.count,
                        high - low);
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
  const bool is_direct = is_forced("conv.channels_last") || is_forced("conv.channels_first") ||
                         is_forced("conv.strips") || is_forced("conv.patches");
  if (winograd::suits(conv, operands) &&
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
    const bool has_strips = Strips<T>::can_run(conv, operands);
    const auto fetching = choose_variant(
        {{"conv.strips", has_strips, has_strips && Strips<T>::is_faster(conv, operands)},
         {"conv.patches", true, true}});
    auto kernel = fetching == "conv.strips" ? make_variant<Strips<T>>(variant, conv, operands)
                                            : make_variant<Patches<T>>(variant, conv, operands);
    kernel->variants.push_back(fetching);
    return kernel;
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
