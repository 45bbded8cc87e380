// What matrix products and convolutions share: both are activation(sum of products + bias).
#pragma once

#include <functional>

#include "ops/activation.h"
#include "ops/definition.h"

namespace tentacl {

// Where and how a product is to be computed.
struct Product {
  Operands src;  // Two factors, and perhaps a bias.
  Operand dst;
  DType dtype;
  Program activation;
  Requantize requantize;
  bool accumulates = false;

  static Product plain(Operands src, const Operand& dst, DType dtype) {
    return {std::move(src), dst, dtype, Program::identity(dtype), {}};
  }
  Gemm step() const { return {activation, requantize, accumulates}; }
  // Adds a step on these operands.
  void add(Recipe& recipe, const Primitive& primitive) const {
    recipe.add(primitive, src, dst, requantize ? std::nullopt : std::optional(dtype));
  }
};

class QuantizedProduct;

struct ProductRules {
  Dims shape;     // The result's.
  int64_t terms;  // The products in each of its elements.
  int bias_axis;  // Its axis of output channels, and the weight's.
  int weight_axis;
  // Both are called only when nothing is empty. The second is a quicker way for 8-bit operands,
  // which may decline.
  std::function<void(Recipe&, Product)> lower;
  std::function<bool(const QuantizedProduct&, const Operand& dst)> lower_bytes;
};

void define_product(Definition& op, const Activation& activation, const ProductRules& rules);

// Adds a Gemm step. The factors have at least two axes, and they and the bias broadcast to dst.
void add_gemm(Recipe& recipe, Product product);

// For a way to compute a product that cannot accumulate: lets `lower` write the sums to a
// temporary, and then adds that.
void add_apart(Recipe& recipe, const Product& product, const std::function<void(Product)>& lower);

// For sums with no terms.
void add_bias_alone(Recipe& recipe, const Product& product, int bias_axis);

}  // namespace tentacl
