// Each input row that is needed is resampled along its width once, and each output row blends two
// of those. A row is all channels of its pixels, or one channel's.
#include "core/thread_pool.h"
#include "cpu/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

template <class T>
class Bilinear final : public Kernel {
  static constexpr int N = kLanes<T>;

 public:
  Bilinear(const Operands& operands, bool planar)
      : shape_(operands.back().shape()),
        in_(operands[0].strides()),
        out_(operands.back().strides()),
        channels_(planar ? 1 : shape_[3]),
        threads_(threads_for(shape_.product() * 0.2)) {}

  void run(const Address* operands) const override {
    const int64_t height = shape_[1], length = shape_[2] * channels_,
                  planes = shape_[3] / channels_;
    const int64_t band = std::clamp<int64_t>(65536 / length, 8, 256),
                  bands = ceil_div(height, band);
    const int32_t* rows = operands[1].host<int32_t>();
    const T* weights = operands[2].host<T>();
    parallel_for(shape_[0] * planes * bands, threads_, [&](int64_t task) {
      const int64_t image = task / bands / planes, plane = task / bands % planes,
                    pitch = round_up(length, N) + N;
      const T* x = operands[0].host<T>() + image * in_[0] + plane * in_[3];
      T* y = operands[5].host<T>() + image * out_[0] + plane * out_[3];
      T* scratch = reinterpret_cast<T*>(thread_scratch(2 * pitch * sizeof(T)));
      // An output's two rows are the same or neighbours, so even rows and odd ones have a buffer
      // each.
      int32_t held[2] = {-1, -1};
      const auto resampled = [&](int32_t row) {
        T* buffer = scratch + row % 2 * pitch;
        if (std::exchange(held[row % 2], row) != row)
          resample_row(operands, x + row * in_[1], buffer);
        return buffer;
      };
      for (int64_t oy = task % bands * band; oy < std::min(height, (task % bands + 1) * band);
           ++oy) {
        const T *above = resampled(rows[oy]), *below = resampled(rows[height + oy]);
        const T first = weights[oy], second = weights[height + oy];
        T* to = y + oy * out_[1];
        for_each_vector<N>(length, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
          store(to + i, load(above + i) * first + load(below + i) * second, lanes);
        });
      }
    });
  }

 private:
  // Writes whole vectors, for which the buffer has room.
  void resample_row(const Address* operands, const T* x, T* to) const {
    const int64_t width = shape_[2], channels = channels_, pitch = in_[2];
    const int32_t* columns = operands[3].host<int32_t>();
    const T* weights = operands[4].host<T>();
    int64_t ox = 0;
    if constexpr (sizeof(T) == 4) {
      for (; channels == 1 && pitch == 1 && ox + N <= width; ox += N, to += N) {
        const auto term = [&](int64_t at) TENTACL_LAMBDA {
          return gather(x, columns + at) * load(weights + at);
        };
        store(to, term(ox) + term(width + ox));
      }
    }
    for (; ox < width; ++ox, to += channels) {
      const T *left = x + columns[ox] * pitch, *right = x + columns[width + ox] * pitch;
      const T first = weights[ox], second = weights[width + ox];
      for_each_vector<N>(channels, [&](int64_t c, auto lanes) TENTACL_LAMBDA {
        store(to + c, load(left + c, lanes) * first + load(right + c, lanes) * second);
      });
    }
  }

  const Dims shape_, in_, out_;
  const int64_t channels_;
  const Threads threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Resample&, Operands& operands) {
  Operand &x = operands[0], &dst = operands.back();
  const auto variant = choose_variant(
      {{"resample.planes", true, is_planar(dst.info)}, {"resample.channels", true, true}});
  const bool planar = variant == "resample.planes";
  const Dims order = planar ? Dims{0, 3, 1, 2} : Dims::range(4);
  if (!x.info.is_unit(order.back())) x.relayout(x.info.packed(order));
  if (planar ? !dst.info.is_unit(2) : !dst.at(0, 0).at(0, 0).info.is_contiguous())
    dst.relayout(dst.info.packed(order));
  return with_accumulator_type(
      x.dtype(), [&]<class T>(T) { return make_variant<Bilinear<T>>(variant, operands, planar); });
}

}  // namespace tentacl::cpu::TENTACL_ISA
