// How convolutions become primitives. All operands here have channels last, and weights the axes
// (outputs, spatial..., inputs / groups).
#pragma once

#include "ops/quantized_product.h"

namespace tentacl {

using Axes = std::vector<WindowAxis>;

// With one, two or three spatial axes.
void lower_convolution(Recipe& recipe, const Axes& axes, int64_t groups, Product product);

// The axes are those of the transposed operator, whose output is the larger image.
void lower_transposed_convolution(Recipe& recipe, const Axes& axes, int64_t groups,
                                  const Product& product);

// Two spatial axes of 8 bits. `weight_order` takes the given weight's axes to the usual ones.
bool lower_byte_convolution(const QuantizedProduct& quantized, const Axes& axes, int64_t groups,
                            const Operand& x, const Dims& weight_order, const Operand& dst);

}  // namespace tentacl
