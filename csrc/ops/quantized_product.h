#pragma once

#include "ops/product.h"

namespace tentacl {

// A product of QTensors while it is being lowered.
class QuantizedProduct {
 public:
  QuantizedProduct(Recipe& recipe, const Quantization& q, const Operands& src,
                   const Activation& activation)
      : recipe(recipe), q_(q), src_(src), activation_(activation) {}

  Recipe& recipe;
  const Operand& x() const { return src_[0]; }
  const Operand& weight() const { return src_[1]; }

  // For any operands: subtracts the zero points, multiplies in 32 or 64 bits, and scales.
  void lower_widened(const ProductRules& rules, const Operand& dst) const;

  // For the quantised form of Gemm and Conv. x and the weight have the summed axis last, in
  // `groups` parts; the weight has the outputs first.
  bool can_pack() const;
  Product packed(const Operand& x, const Operand& weight, const Operand& dst, int64_t groups,
                 bool centers = false) const;

  // Whether a product of x's rows is quicker with Requantize::centers than by summing the weight.
  bool should_center() const;

  // For the quantised form of Window. `order` takes the weight's axes to (O, H, W, 1).
  Product windowed(const Operand& x, int weight_axis, const Dims& order, const Operand& dst) const;

 private:
  // What bias() takes first, and then as `in`.
  Operands bias_operands() const;
  Value bias(const Values& in, DType dtype) const;
  Operand bias(DType dtype) const;
  Product with_table(const Operand& x, const Operand& weight, int shift, Requantize how,
                     const Operand& dst) const;
  bool is_symmetric() const;

  const Quantization& q_;
  const Operands& src_;
  const Activation& activation_;
};

}  // namespace tentacl
