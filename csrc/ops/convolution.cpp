#include <numeric>

#include "ops/conv_lowering.h"
#include "ops/spatial.h"
#include "ops/winograd.h"

namespace tentacl {
namespace {

// `weight_order` takes the weight's axes to (outputs, spatial..., inputs).
void define_convolution(Definition& op, Attrs& attrs, const Layout& layout, int64_t groups,
                        const Dims& weight_order) {
  const int spatial = weight_order.size() - 2;
  const Dims x = layout.image_shape(op.src[0], spatial),
             weight = op.src[1].permuted(weight_order).shape;
  const Axes axes = take_window(attrs, x, weight.from(1).first(spatial), Dims::filled(spatial, 1));
  ProductRules rules{layout.shape(output_shape(x[0], axes, weight[0])), weight.from(1).product(),
                     layout.channel_axis(x.size()), int(weight_order[0])};
  rules.lower = [=](Recipe& recipe, Product product) {
    product.src[0] = layout.to_nhwc(product.src[0]);
    product.src[1] = product.src[1].permuted(weight_order);
    product.dst = layout.to_nhwc(product.dst);
    lower_convolution(recipe, axes, groups, std::move(product));
  };
  rules.lower_bytes = [=](const QuantizedProduct& product, const Operand& dst) {
    return spatial == 2 &&
           lower_byte_convolution(product, axes, groups, layout.to_nhwc(product.x()), weight_order,
                                  layout.to_nhwc(dst));
  };
  if (groups == 1 && spatial == 2 && x.back() >= 16 && winograd::suits(axes[0]) &&
      winograd::suits(axes[1]))
    op.host_speedup = 3;
  define_product(op, Activation(attrs), rules);
}

std::string layout_hint(const Layout& layout) {
  return text(" with layout=\"", layout.name(), "\"; pass ",
              layout.channels_first ? "layout=\"NHWC\" if channels come last"
                                    : "layout=\"NCHW\" if channels come first");
}

Dims usual_weight_order(const Layout& layout, int rank) {
  Dims order = Dims::range(rank);
  if (layout.channels_first) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

void expect_channels(const Definition& op, const Layout& layout, int64_t groups, int64_t expected) {
  const int64_t channels = op.src[0].shape[layout.channel_axis(op.src[0].rank())];
  require(channels == expected, "weight ", op.src[1].shape,
          groups > 1 ? text(" in ", groups, " groups") : "", " expects ", expected,
          " input channels, but x ", op.src[0].shape, " has ", channels, layout_hint(layout));
}

int64_t take_groups(Attrs& attrs, int64_t count, const char* what) {
  const int64_t groups = attrs.integer("groups", 1);
  require(groups >= 1 && count % groups == 0, "groups is ", groups,
          ", but must be a positive divisor of the ", count, " ", what, " channels");
  return groups;
}

template <int kSpatial>
void define_conv(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 3);
  const Layout layout(attrs);
  const int rank = layout.image_shape(op.src[0], kSpatial).size();
  const Dims weight = op.src[1].shape;
  const std::string kernel = std::string("D, H, W").substr(3 * (3 - kSpatial));
  require(weight.size() == rank, "weight is ", weight, ", but must be (O, ",
          layout.channels_first ? text("I / groups, ", kernel) : text(kernel, ", I / groups"), ")");
  const int64_t groups = take_groups(attrs, weight[0], "output");
  expect_channels(op, layout, groups, checked_multiply(weight[layout.channel_axis(rank)], groups));
  define_convolution(op, attrs, layout, groups, usual_weight_order(layout, rank));
}

void define_depthwise_conv2d(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 3);
  const Layout layout(attrs);
  const int64_t channels = layout.image_shape(op.src[0])[3];
  const Dims weight = op.src[1].shape;
  const Dims order = layout.channels_first ? usual_weight_order(layout, 4) : Dims{3, 1, 2, 0};
  require(weight.size() == 4 && weight[order[3]] == 1, "weight is ", weight, ", but must be ",
          layout.channels_first ? "(O, 1, H, W)" : "(1, H, W, O)", layout_hint(layout));
  const int64_t outputs = weight[order[0]];
  require(channels ? outputs % channels == 0 : outputs == 0, "weight ", weight, " has ", outputs,
          " output channels, which is no multiple of the ", channels, " that x ", op.src[0].shape,
          " has", layout_hint(layout));
  define_convolution(op, attrs, layout, channels, order);
}

void define_conv_transpose2d(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 3);
  const Layout layout(attrs);
  const bool planar = layout.channels_first;
  const Dims x = layout.image_shape(op.src[0]), weight = op.src[1].shape;
  require(weight.size() == 4, "weight is ", weight, ", but must be ",
          planar ? "(I, O / groups, H, W)" : "(O, H, W, I / groups)");
  const int64_t groups = take_groups(attrs, weight[0], planar ? "input" : "output");
  expect_channels(op, layout, groups, planar ? weight[0] : checked_multiply(weight[3], groups));
  const int64_t outputs = planar ? checked_multiply(weight[1], groups) : weight[0],
                inputs = x[3] / groups;
  const Dims kernel = weight.from(planar ? 2 : 1).first(2);
  Axes axes = take_geometry(attrs, x, kernel, {1, 1}, true);
  const Dims extra = take_sizes(attrs, "output_padding", 2, 0).value_or(Dims{0, 0});
  for (const int i : {0, 1}) {
    WindowAxis& axis = axes[i];
    require(extra[i] < std::max(axis.stride, axis.dilation), "output_padding is ", extra[i],
            ", but must be less than the stride or the dilation");
    axis.output =
        checked_add(checked_multiply(axis.input - 1, axis.stride), axis.span() + extra[i]) -
        axis.pad_before - axis.pad_after;
    require(axis.input > 0 && axis.output > 0, "x ", op.src[0].shape,
            " with this padding leaves no output pixels");
  }
  ProductRules rules{
      layout.shape(output_shape(x[0], axes, outputs)),
      inputs * ceil_div(kernel[0], axes[0].stride) * ceil_div(kernel[1], axes[1].stride) *
          std::gcd(axes[0].stride, axes[0].dilation) * std::gcd(axes[1].stride, axes[1].dilation),
      layout.channel_axis(), planar};
  rules.lower = [=](Recipe& recipe, Product product) {
    Operand& filters = product.src[1];
    if (planar) {
      filters = recipe.reshape(filters.split(0, groups, inputs).permuted({0, 2, 3, 4, 1}),
                               Dims{outputs} + kernel + Dims{inputs});
    }
    product.src[0] = layout.to_nhwc(product.src[0]);
    product.dst = layout.to_nhwc(product.dst);
    lower_transposed_convolution(recipe, axes, groups, product);
  };
  define_product(op, Activation(attrs), rules);
}

constexpr OperatorRow kOperators[] = {
    {"conv1d", define_conv<1>, OperatorRow::kQTensors},
    {"conv2d", define_conv<2>, OperatorRow::kQTensors},
    {"conv3d", define_conv<3>, OperatorRow::kQTensors},
    {"depthwise_conv2d", define_depthwise_conv2d, OperatorRow::kQTensors},
    {"conv_transpose2d", define_conv_transpose2d, OperatorRow::kQTensors},
};

}  // namespace

std::span<const OperatorRow> convolution_operators() { return kOperators; }

}  // namespace tentacl
