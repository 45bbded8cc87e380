#include "ops/conv_as_gemm.h"

#include "ops/variants.h"

namespace tentacl {
namespace {

Dims memory_axes(ConvOrder order) {
  return order == ConvOrder::ChannelsFirst ? Dims{0, 3, 1, 2} : Dims{0, 1, 2, 3};
}

// (groups, outputs, depth)
std::optional<TensorInfo> weight_matrix(const TensorInfo& weight, int64_t groups, ConvOrder order) {
  const int64_t outputs = weight.shape[0];
  return weight.permuted(memory_axes(order))
      .reshaped({groups, outputs / groups, weight.size() / outputs});
}

// (1, images, groups, rows, columns), with the images among the rows for ChannelsLast.
std::optional<TensorInfo> result_matrix(const TensorInfo& dst, int64_t groups, ConvOrder order) {
  const int64_t images = dst.shape[0], pixels = dst.shape[1] * dst.shape[2];
  const int64_t outputs = dst.shape[3] / groups;
  if (order == ConvOrder::ChannelsFirst) {
    return dst.permuted(memory_axes(order)).reshaped({1, images, groups, outputs, pixels});
  }
  const auto view = dst.reshaped({1, 1, images * pixels, groups, outputs});
  return view ? std::optional(view->permuted({0, 1, 3, 2, 4})) : view;
}

}  // namespace

std::pair<std::string_view, ConvOrder> choose_conv_order(const Conv& conv,
                                                         const Operands& operands) {
  const bool planar = is_planar(operands.back().info);
  const auto name = choose_variant({{"conv.channels_first", !conv.product.requantize, planar},
                                    {"conv.channels_last", true, true}});
  return {name, name == "conv.channels_first" ? ConvOrder::ChannelsFirst : ConvOrder::ChannelsLast};
}

void lay_out_for_gemm(Operands& operands, ConvOrder order) {
  Operand &weight = operands[1], &dst = operands.back();
  if (!weight_matrix(weight.info, 1, order))
    weight.relayout(weight.info.packed(memory_axes(order)));
  const auto result = result_matrix(dst.info, 1, order);
  if (!result || !result->is_unit(4)) dst.relayout(dst.info.packed(memory_axes(order)));
  if (operands.size() == 4 && !operands[2].info.is_unit(0)) {
    operands[2].relayout(operands[2].info.packed({0}));
  }
}

Operands conv_as_gemm(const Conv& conv, const Operands& operands, ConvOrder order) {
  const Operand& x = operands[0];
  const bool planar = order == ConvOrder::ChannelsFirst;
  const TensorInfo c = *result_matrix(operands.back().info, conv.groups, order);
  const TensorInfo weights = *weight_matrix(operands[1].info, conv.groups, order);
  const int64_t images = c.shape[1], outputs = weights.shape[1], depth = weights.shape[2];

  // Both as (1, images, groups, outputs or pixels, depth).
  const TensorInfo filters = weights.broadcast_to({1, images, conv.groups, outputs, depth});
  const TensorInfo patches({1, images, conv.groups, c.shape[planar ? 4 : 3], depth},
                           {0, x.strides()[0], x.shape()[3] / conv.groups * x.strides()[3], 0, 0},
                           x.dtype());
  Operands gemm = planar ? Operands{operands[1].view(filters), x.view(patches.transposed())}
                         : Operands{x.view(patches), operands[1].view(filters.transposed())};
  if (operands.size() == 4) {
    const TensorInfo bias({conv.groups, outputs, 1}, {outputs, 1, 0}, x.dtype());
    gemm.push_back(operands[2].view((planar ? bias : bias.transposed()).broadcast_to(c.shape)));
  }
  gemm.push_back(operands.back().view(c));
  return gemm;
}

}  // namespace tentacl
