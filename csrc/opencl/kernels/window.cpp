#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/conv_as_gemm.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

const char* lowest_value(DType dtype) {
  if (is_float(dtype)) return "-INFINITY";
  if (kind_of(dtype) != Kind::Signed) return "0";
  const int size = size_of(dtype);
  return size == 1 ? "CHAR_MIN" : size == 2 ? "SHRT_MIN" : size == 4 ? "INT_MIN" : "LONG_MIN";
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Window& window,
                                    Operands& operands) {
  constexpr int64_t kWidth = 4, kRows = 4;
  const Operand &x = operands[0], &dst = operands.back();
  const bool weighted = operands.size() > 2, biased = operands.size() > 3;
  const bool aligned = dst.shape()[3] % kWidth == 0 && x.is_aligned_along(3, kWidth) &&
                       dst.is_aligned_along(3, kWidth) &&
                       (!weighted || operands[1].is_aligned_along(0, kWidth));
  const auto variant =
      choose_variant({{"window.vector", aligned, true}, {"window.scalar", true, true}});
  const int64_t width = variant == "window.vector" ? kWidth : 1;
  // Several rows per work-item share their weights and loads, if enough items remain to fill the
  // device.
  const bool plenty = dst.info.size() / width / kRows >= 1024 * scheduler.info().compute_units;
  const bool banded = plenty || is_forced("window.rows");
  const int64_t rows = banded ? kRows : 1, bands = ceil_div(window.y.output, rows);

  KernelBuilder builder(scheduler, operands,
                        window_reach(window.y, window.x, x.info) + 2.0 * dst.info.size());
  builder.program("compute", window.activation);
  const char* type = weighted ? accumulator_name(operands[1].dtype()) : type_name(x.dtype());
  builder.define("T", type);
  builder.define("STORED", window.requantize ? type_name(x.dtype()) : type);
  builder.define("QUANTIZED", bool(window.requantize));
  builder.define("TAPS_PER_SUM", window.y.kernel * window.x.kernel > Window::kTapsPerSum &&
                                         window.reduction != Window::Max
                                     ? Window::kTapsPerSum
                                     : 0);
  builder.define("WIDTH", width);
  builder.define("ROWS", rows);
  builder.define("PLANAR", width == 1 && natural_order(dst.info) == ConvOrder::ChannelsFirst);
  builder.define("WEIGHTED", weighted);
  builder.define("BIASED", biased);
  builder.define("AVERAGE", window.reduction == Window::Average);
  builder.define("PADDING", window.reduction == Window::Max ? lowest_value(x.dtype()) : "0");
  // The commonest kernel is worth a build with its loops unrolled.
  builder.define("THREE_BY_THREE", window.y.kernel == 3 && window.x.kernel == 3);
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

  auto kernel = builder.finish(variant, cl_source::window, items);
  if (banded) kernel
    ->variants.push_back("window.rows");
  return kernel;
}

}  // namespace tentacl::opencl
