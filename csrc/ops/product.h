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
};

// Completes a definition whose result has `shape`, with `terms` products in each element and the
// bias along `bias_axis`. `lower` is called only when nothing is empty.
void define_product(Definition& op, const Activation& activation, const Dims& shape, int64_t terms,
                    int bias_axis, std::function<void(Recipe&, Product)> lower);

// Adds a Gemm step. The factors have at least two axes, and they and the bias broadcast to dst.
void add_gemm(Recipe& recipe, Product product);

}  // namespace tentacl
