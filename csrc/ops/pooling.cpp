#include "ops/definition.h"
#include "ops/promotion.h"
#include "ops/reduce.h"
#include "ops/spatial.h"

namespace tentacl {
namespace {

// A window that covers the whole image is a reduction, which has kernels for few outputs.
void add_pool(Recipe& recipe, const Window& window, const Operand& x, const Operand& dst) {
  const auto covers = [](const WindowAxis& axis) {
    return axis.kernel == axis.input && axis.dilation == 1 && axis.pad_before + axis.pad_after == 0;
  };
  const DType dtype = window.activation.dtype();
  if (!covers(window.y) || !covers(window.x)) return recipe.add(window, {x}, dst, dtype);
  if (window.reduction == Window::Max) return reduce(recipe, Reduce::Max, {x}, {}, {}, dst);
  reduce(
      recipe, Reduce::Sum, {x}, [&](const Values& in) { return in[0].cast(dtype); },
      [&](Value sum) { return sum / (window.y.kernel * window.x.kernel); }, dst);
}

// Pools the integers, then rescales. An average's sums are a depthwise convolution with ones.
void add_quantized_pool(Recipe& recipe, const Quantization& q, Window window, const Layout& layout,
                        const Operands& src, const Operand& dst) {
  const auto like_result = [&](DType dtype) { return recipe.temporary(dst.info.packed_as(dtype)); };
  if (window.reduction == Window::Max) {
    const Operand largest = like_result(src[0].dtype());
    add_pool(recipe, window, layout.to_nhwc(src[0]), largest);
    return q.write_values(recipe, src, 0, largest, dst);
  }
  const bool narrow = window.y.kernel * window.x.kernel < int64_t(1)
                                                              << (30 - 8 * size_of(src[0].dtype()));
  const DType dtype = narrow ? DType::Int32 : DType::Int64;
  const Operand sums = like_result(dtype);
  const Operand ones = recipe.table({1}, {}, dtype)
                           .broadcast_to({dst.shape()[3], window.y.kernel, window.x.kernel, 1});
  recipe.add(Window{window.y, window.x, Window::Depthwise, false, Program::identity(dtype)},
             {layout.to_nhwc(q.centered(recipe, src, 0, dtype)), ones}, sums);
  std::vector<double> counts;
  counts.reserve(window.y.output * window.x.output);  // Too many fail here, before memory fills.
  for (int64_t y = 0; y < window.y.output; ++y) {
    for (int64_t x = 0; x < window.x.output; ++x) {
      counts.push_back(window.y.counted_taps(y, window.count_padding) *
                       window.x.counted_taps(x, window.count_padding));
    }
  }
  const Operand factors =
      recipe.map({q.factor(recipe, src, 0),
                  recipe.table(counts, {window.y.output, window.x.output, 1}, DType::Float32)},
                 [](const Values& in) { return in[0].cast(DType::Float32) / in[1]; });
  q.write_scaled(recipe, src, sums, factors, dst);
}

template <Window::Reduction kReduction>
void define_pool(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const Layout layout(attrs);
  const Dims x = layout.image_shape(op.src[0]);
  require(x[1] > 0 && x[2] > 0, "x is ", op.src[0].shape, ", which has no pixels to pool");
  const auto kernel = take_sizes(attrs, "kernel", 2);
  if (!kernel) fail(ErrorKind::Type, "kernel is missing");
  const auto axes = take_window(attrs, x, *kernel, *kernel, attrs.flag("ceil_mode", false));
  for (const WindowAxis& axis : axes) {
    const int64_t padding = std::max(axis.pad_before, axis.pad_after);
    require(padding < axis.span(), "padding is ", padding, ", but must be less than the ",
            axis.span(), " pixels that the kernel spans");
  }
  const bool averages = kReduction == Window::Average;
  const DType dtype = averages ? to_float(op.src[0].dtype) : op.src[0].dtype;
  const Window window{axes[0], axes[1], kReduction,
                      averages && attrs.flag("count_include_pad", true),
                      Program::identity(arithmetic_dtype(dtype))};
  const auto q = op.quantization;
  if (q) q->expect_per_tensor(1);
  op.dst = {{layout.shape(output_shape(x[0], axes, x[3])), q ? q->result_dtype() : dtype}};
  op.flops = double(op.dst[0].size()) * window.y.kernel * window.x.kernel;
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    if (q) return add_quantized_pool(recipe, *q, window, layout, src, layout.to_nhwc(dst[0]));
    add_pool(recipe, window, layout.to_nhwc(src[0]), layout.to_nhwc(dst[0]));
  };
}

constexpr OperatorRow kOperators[] = {
    {"max_pool2d", define_pool<Window::Max>, OperatorRow::kQTensors},
    {"avg_pool2d", define_pool<Window::Average>, OperatorRow::kQTensors}};

}  // namespace

std::span<const OperatorRow> pooling_operators() { return kOperators; }

}  // namespace tentacl
