#include "ops/product.h"
#include "ops/spatial.h"

namespace tentacl {
namespace {

// From here on all operands have their axes in NHWC order.

// A 1x1 convolution is a matrix product over the pixels that it samples, if one stride walks them.
bool add_as_gemm(Recipe& recipe, const Conv& conv, Product product) {
  if (conv.groups != 1 || !conv.y.is_pointwise() || !conv.x.is_pointwise()) return false;
  TensorInfo &x = product.src[0].info, &weight = product.src[1].info, &dst = product.dst.info;
  x.shape = {x.shape[0], conv.y.output, conv.x.output, x.shape[3]};
  x.strides[1] *= conv.y.stride;
  x.strides[2] *= conv.x.stride;
  for (TensorInfo* image : {&x, &dst}) {
    const Dims& shape = image->shape;
    const auto pixels = image->reshaped({shape[0], shape[1] * shape[2], shape[3]});
    if (!pixels) return false;
    *image = *pixels;
  }
  weight = weight.reshaped({weight.shape[0], weight.shape[3]})->transposed();
  add_gemm(recipe, std::move(product));
  return true;
}

// Repeats each channel, so that a depthwise kernel finds one input channel per output channel.
Operand repeat_channels(Recipe& recipe, const Operand& x, int64_t times) {
  if (times == 1) return x;
  Dims shape = x.shape();
  shape[3] *= times;
  const Operand repeated =
      recipe.temporary(TensorInfo(shape, x.dtype()).packed(x.info.memory_order()));
  const Dims split{shape[0], shape[1], shape[2], x.shape()[3], times};
  recipe.copy(x.view(x.info.with_axis(4)), recipe.reshape(repeated, split));
  return repeated;
}

void lower_convolution(Recipe& recipe, Conv conv, Product product) {
  const int64_t channels = product.src[0].shape()[3], outputs = product.dst.shape()[3];
  if (conv.groups == channels && (channels > 1 || outputs == 1) && is_float(product.dtype)) {
    product.src[0] = repeat_channels(recipe, product.src[0], outputs / channels);
    recipe.add(Window{conv.y, conv.x, Window::Depthwise, false, product.activation}, product.src,
               product.dst, product.dtype);
  } else if (!add_as_gemm(recipe, conv, product)) {
    conv.activation = product.activation;
    recipe.add(conv, product.src, product.dst, product.dtype);
  }
}

// `weight_order` takes the weight's axes to (O, H, W, I).
void define_convolution(Definition& op, Attrs& attrs, const Layout& layout, int64_t groups,
                        const Dims& weight_order) {
  const Dims x = layout.image_shape(op.src[0]), weight = op.src[1].permuted(weight_order).shape;
  const auto axes = take_window(attrs, x, {weight[1], weight[2]}, {1, 1});
  const Conv conv{axes[0], axes[1], groups, {}};
  define_product(op, Activation(attrs), layout.shape(x[0], conv.y.output, conv.x.output, weight[0]),
                 weight[1] * weight[2] * weight[3], layout.channel_axis(),
                 [=](Recipe& recipe, Product product) {
                   product.src[0] = layout.to_nhwc(product.src[0]);
                   product.src[1].info = product.src[1].info.permuted(weight_order);
                   product.dst = layout.to_nhwc(product.dst);
                   lower_convolution(recipe, conv, std::move(product));
                 });
}

std::string layout_hint(const Layout& layout) {
  return text(" with layout=\"", layout.name(), "\"; pass ",
              layout.channels_first ? "layout=\"NHWC\" if channels come last"
                                    : "layout=\"NCHW\" if channels come first");
}

Dims usual_weight_order(const Layout& layout) {
  return layout.channels_first ? Dims{0, 2, 3, 1} : Dims{0, 1, 2, 3};
}

void define_conv2d(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 3);
  const Layout layout(attrs);
  const int64_t channels = layout.image_shape(op.src[0])[3], groups = attrs.integer("groups", 1);
  const Dims weight = op.src[1].shape;
  require(weight.size() == 4, "weight is ", weight, ", but must be ",
          layout.channels_first ? "(O, I / groups, H, W)" : "(O, H, W, I / groups)");
  require(groups >= 1 && weight[0] % groups == 0, "groups is ", groups,
          ", but must be a positive divisor of the ", weight[0], " output channels");
  const int64_t expected = checked_multiply(weight[layout.channel_axis()], groups);
  require(channels == expected, "weight ", weight,
          groups > 1 ? text(" in ", groups, " groups") : "", " expects ", expected,
          " input channels, but x ", op.src[0].shape, " has ", channels, layout_hint(layout));
  define_convolution(op, attrs, layout, groups, usual_weight_order(layout));
}

void define_depthwise_conv2d(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 3);
  const Layout layout(attrs);
  const int64_t channels = layout.image_shape(op.src[0])[3];
  const Dims weight = op.src[1].shape;
  const Dims order = layout.channels_first ? usual_weight_order(layout) : Dims{3, 1, 2, 0};
  require(weight.size() == 4 && weight[order[3]] == 1, "weight is ", weight, ", but must be ",
          layout.channels_first ? "(O, 1, H, W)" : "(1, H, W, O)", layout_hint(layout));
  const int64_t outputs = weight[order[0]];
  require(channels ? outputs % channels == 0 : outputs == 0, "weight ", weight, " has ", outputs,
          " output channels, which is no multiple of the ", channels, " that x ", op.src[0].shape,
          " has", layout_hint(layout));
  define_convolution(op, attrs, layout, channels, order);
}

constexpr OperatorRow kOperators[] = {{"conv2d", define_conv2d},
                                      {"depthwise_conv2d", define_depthwise_conv2d}};

}  // namespace

std::span<const OperatorRow> convolution_operators() { return kOperators; }

}  // namespace tentacl
