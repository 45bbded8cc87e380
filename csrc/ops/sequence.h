// What recurrent operators share. A whole sequence is one plan: the products with the input are one
// step for all times, and each time then adds a product with the state and a few elementwise steps.
#pragma once

#include "ops/product.h"

namespace tentacl {

// The sizes of x, which is (batch, time, features), or (batch, features) for one step.
struct Sequence {
  explicit Sequence(const TensorInfo& x) : has_time(x.rank() == 3) {
    require(x.rank() == 2 || has_time, "x is ", x.shape,
            ", but must be (batch, time, features) or (batch, features)");
    batch = x.shape[0];
    steps = has_time ? x.shape[1] : 1;
    features = x.shape.back();
  }

  Dims shape(int64_t units) const {
    return has_time ? Dims{batch, steps, units} : Dims{batch, units};
  }
  Operand with_time(const Operand& x) const { return has_time ? x : x.with_axis(1); }

  bool has_time;
  int64_t batch, steps, features;
};

// dst = x @ weight.T + bias, in dst's dtype.
inline void project(Recipe& recipe, const Operand& x, const Operand& weight,
                    const std::optional<Operand>& bias, const Operand& dst) {
  if (dst.info.size() == 0) return;
  Product product = Product::plain({x, weight.transposed()}, dst, dst.dtype());
  if (bias) product.src.push_back(*bias);
  x.info.size() == 0 ? add_bias_alone(recipe, product, dst.rank() - 1) : add_gemm(recipe, product);
}

// The matrices one below another, stored transposed, which is how every step then reads them.
inline Operand stacked(Recipe& recipe, const Operands& matrices, DType dtype) {
  const Dims& shape = matrices[0].shape();
  const Operand all =
      recipe.temporary({{shape[1], shape[0] * int64_t(matrices.size())}, dtype}).transposed();
  for (size_t i = 0; i < matrices.size(); ++i)
    recipe.copy(matrices[i], all.slice(0, i * shape[0], shape[0]));
  return all;
}

}  // namespace tentacl
