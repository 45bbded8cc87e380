// A Conv step seen as a Gemm whose one factor is the matrix of image patches.
#pragma once

#include <string_view>
#include <utility>

#include "ops/operand.h"
#include "ops/primitives.h"

namespace tentacl {

enum class ConvOrder {
  // patches @ weights, for each group. Rows are the pixels of all images; the depth is (y, x,
  // channel).
  ChannelsLast,
  // weights @ patches, for each image and group. Columns are pixels; the depth is (channel, y, x).
  ChannelsFirst,
};

// That of the destination unless the other is forced, with the name of its variant.
std::pair<std::string_view, ConvOrder> choose_conv_order(const Conv& conv,
                                                         const Operands& operands);

// Asks for copies of the weight, bias and destination where they are not matrices in that order.
void lay_out_for_gemm(Operands& operands, ConvOrder order);

// Gemm operands for them. The patches have their shape and batch strides, and zero for the rest.
Operands conv_as_gemm(const Conv& conv, const Operands& operands, ConvOrder order);

}  // namespace tentacl
