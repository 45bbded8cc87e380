#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

const char* lowest_value(DType dtype) {
  if (is_float(dtype)) return "-INFINITY";
  if (kind_of(dtype) != Kind::Signed) return "0";
  const int size = size_of(dtype);
  return size == 1 ? "CHAR_MIN" : size == 2 ? "SHRT_MIN" : size == 4 ? "INT_MIN" : "LONG_MIN";
}

// A work-item computes `rows` rows, which share their weights and loads.
struct Banding {
  int64_t rows, group_size;
};

// The most rows come first if they leave enough items to fill the device.
std::vector<Banding> rank_bandings(const DeviceInfo& device, int64_t vectors) {
  constexpr int64_t kItemsToFill = 1024;
  const int64_t spare = vectors / (kItemsToFill * device.compute_units);
  const int64_t likely = spare >= 4 || is_forced("window.rows") ? 4 : spare >= 2 ? 2 : 1;
  std::vector<Banding> bandings;
  for (const int64_t group_size : {128, 256, 64}) {
    for (const int64_t rows : {1, 2, 4, 8}) bandings.push_back({rows, group_size});
  }
  std::stable_partition(bandings.begin(), bandings.end(),
                        [&](const Banding& each) { return each.rows == likely; });
  return bandings;
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Window& window,
                                    Operands& operands) {
  constexpr int64_t kWidth = 4;
  const Operand &x = operands[0], &dst = operands.back();
  const bool weighted = operands.size() > 2, biased = operands.size() > 3;
  const bool aligned = dst.shape()[3] % kWidth == 0 && x.is_aligned_along(3, kWidth) &&
                       dst.is_aligned_along(3, kWidth);
  const auto variant =
      choose_variant({{"window.vector", aligned, true}, {"window.scalar", true, true}});
  const int64_t width = variant == "window.vector" ? kWidth : 1;
  if (Operand& weight = operands[1]; weighted && width > 1 && !weight.is_aligned_along(0, width))
    weight.relayout(TensorInfo(weight.shape(), weight.dtype()).packed({1, 2, 3, 0}));

  const std::vector<Banding> bandings = rank_bandings(scheduler.info(), dst.info.size() / width);
  std::vector<std::string> names;
  for (const auto& [rows, group_size] : bandings) names.push_back(text(rows, "/", group_size));
  const Kernel::Choice choice = scheduler.tuning().choose(
      Fingerprint().add(x.dtype(), dst.shape(), width, window.reduction, window.y.kernel,
                        window.x.kernel, window.y.stride, window.x.stride),
      names);
  const auto [rows, group_size] = bandings[choice.index];
  const int64_t bands = ceil_div(window.y.output, rows);

  KernelBuilder builder(scheduler, operands,
                        window_reach(window.y, window.x, x.info) + 2.0 * dst.info.size() +
                            16.0 * std::abs(x.strides()[1]));
  builder.program("compute", window.activation);
  const bool halves = x.dtype() == DType::Float16;
  const char* type = halves     ? "float"
                     : weighted ? accumulator_name(operands[1].dtype())
                                : type_name(x.dtype());
  builder.define("T", type);
  builder.define("STORED", window.requantize || halves ? type_name(x.dtype()) : type);
  builder.define("HALVES", halves);
  builder.define("QUANTIZED", bool(window.requantize));
  builder.define("TAPS_PER_SUM", window.y.kernel * window.x.kernel > Window::kTapsPerSum &&
                                         window.reduction != Window::Max
                                     ? Window::kTapsPerSum
                                     : 0);
  builder.define("WIDTH", width);
  builder.define("ROWS", rows);
  builder.define("PLANAR", width == 1 && is_planar(dst.info));
  builder.define("WEIGHTED", weighted);
  builder.define("BIASED", biased);
  builder.define("AVERAGE", window.reduction == Window::Average);
  builder.define("PADDING", window.reduction == Window::Max ? lowest_value(x.dtype()) : "0");
  // The commonest kernel is worth a build with its loops unrolled.
  const bool is_common = window.y.kernel == 3 && window.x.kernel == 3 && window.y.dilation == 1 &&
                         window.y.stride <= 2;
  builder.define("ROW_STRIDE", !is_common ? 0 : rows == 1 ? 1 : window.y.stride);
  builder.tensors(operands);

  const int64_t items = dst.shape()[0] * bands * window.x.output * (dst.shape()[3] / width);
  builder.indices({items, window.count_padding, window.requantize.row_stride});
  builder.divisor(dst.shape()[3] / width);
  builder.divisor(bands);
  builder.axis(window.y, x.strides()[1]);
  builder.axis(window.x, x.strides()[2]);
  builder.indices({x.strides()[0], x.strides()[3], biased ? operands[2].strides()[0] : 0});
  builder.indices(operands[1].strides().first(3));
  builder.indices(dst.strides());

  BoundLaunch launch = builder.build(cl_source::window);
  launch.cover(items, group_size);
  auto kernel = builder.sequence({variant}, {launch});
  kernel->choices = {choice};
  if (rows > 1) {
    kernel->variants.push_back("window.rows");
  }
  return kernel;
}

}  // namespace tentacl::opencl
