#include "ops/definition.h"
#include "ops/promotion.h"
#include "ops/spatial.h"

namespace tentacl {
namespace {

template <Window::Reduction kReduction>
void define_pool(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const Layout layout(attrs);
  const Dims x = layout.image_shape(op.src[0]);
  require(x[1] > 0 && x[2] > 0, "x is ", op.src[0].shape, ", which has no pixels to pool");
  const auto kernel = take_pair(attrs, "kernel");
  if (!kernel) fail(ErrorKind::Type, "kernel is missing");
  const auto axes = take_window(attrs, x, * kernel, * kernel, attrs.flag("ceil_mode", false));
  for (const WindowAxis& axis : axes) {
    const int64_t padding = std::max(axis.pad_before, axis.pad_after);
    require(padding < axis.span(), "padding is ", padding, ", but must be less than the ",
            axis.span(), " pixels that the kernel spans");
  }
  const bool averages = kReduction == Window::Average;
  const DType dtype = averages ? to_float(op.src[0].dtype) : op.src[0].dtype;
  const DType compute = arithmetic_dtype(dtype);
  const Window window{axes[0], axes[1], kReduction,
                      averages && attrs.flag("count_include_pad", true),
                      Program::copy(compute, compute)};
  op.dst = {{layout.shape(x[0], window.y.output, window.x.output, x[3]), dtype}};
  op.flops = double(op.dst[0].size()) * window.y.kernel * window.x.kernel;
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    recipe.add(window, {layout.to_nhwc(src[0])}, layout.to_nhwc(dst[0]), compute);
  };
}

constexpr OperatorRow kOperators[] = {{"max_pool2d", define_pool<Window::Max>},
                                      {"avg_pool2d", define_pool<Window::Average>}};

}  // namespace

std::span<const OperatorRow> pooling_operators() { return kOperators; }

}  // namespace tentacl
