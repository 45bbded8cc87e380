// What operators on QTensors share. Sums are exact integers; scaling them is a float32
// multiplication and one rounding, which every back end does alike.
#pragma once

#include "ops/activation.h"
#include "ops/recipe.h"

namespace tentacl {

// The first `quantized` operands of a call are the values of QTensors. After the operator's own
// operands come a scale and a zero point for each, and, if `dtype` is given, those of the result.
// Otherwise the result is float32.
class Quantization {
 public:
  // Sets the dtypes in which weak scales and zero points are passed.
  Quantization(std::vector<TensorInfo>& src, Attrs& attrs);

  size_t first_parameter() const { return first_; }
  bool has_output() const { return result_.has_value(); }
  DType result_dtype() const { return result_.value_or(DType::Float32); }
  // Whether a product's result is its int32 sums, with no scale.
  bool gives_sums() const { return gives_sums_; }
  // Whether the caller has seen that the zero points of operand 1, the weight, are all 0.
  bool has_symmetric_weight() const { return symmetric_; }

  // Raises unless there are `count` QTensors, each with one scale; operand 1 may have `channels`.
  void expect_per_tensor(size_t count, int64_t channels = 1) const;
  // A quantised result can take only an activation that is a clamp.
  void expect_clamp(const Activation& activation) const;

  // Each has no axes, or one for the channels.
  Operand scale(const Operands& src, size_t i) const { return parameter(src, 2 * i); }
  Operand zero_point(const Operands& src, size_t i) const { return parameter(src, 2 * i + 1); }
  Operand output_scale(const Operands& src) const { return scale(src, count_); }
  Operand output_zero_point(const Operands& src) const { return zero_point(src, count_); }
  // What turns steps of operand i, or of the product of the first two, into steps of the result.
  Operand factor(Recipe& recipe, const Operands& src, size_t i) const;
  Operand product_factor(Recipe& recipe, const Operands& src,
                         std::optional<Operand> dst = {}) const;
  // values - zero point, with per-channel zero points along `axis`.
  Operand centered(Recipe& recipe, const Operands& src, size_t i, DType dtype, int axis = 0) const;

  // The least and the greatest result, from the output's scale and zero point.
  std::array<Value, 2> bounds(Value scale, Value zero_point, const Activation& activation) const;
  // Writes the result, given a formula for it in its own steps.
  void write(Recipe& recipe, const Operands& src, Operands inputs, const Formula& steps,
             const Activation& activation, const Operand& dst) const;
  // The same for values in the quantisation of operand i.
  void write_values(Recipe& recipe, const Operands& src, size_t i, const Operand& values,
                    const Operand& dst, const Activation& activation = {}) const;
  // The same for integers, which `factors` turn into steps of the result.
  void write_scaled(Recipe& recipe, const Operands& src, const Operand& integers,
                    const Operand& factors, const Operand& dst) const;
  // The result of an activation for every bit pattern of operand 0.
  Operand table(Recipe& recipe, const Operands& src, const Activation& activation) const;

 private:
  Operand parameter(const Operands& src, size_t index) const;

  size_t count_, first_;
  std::optional<DType> result_;
  bool symmetric_, gives_sums_;
  std::vector<int64_t> sizes_;  // Of each scale and zero point.
};

Value dequantized(Value q, Value zero_point, Value scale);

// A table on the recipe's device of formula(position, parameters...), computed by the host in
// float64.
Operand host_table(Recipe& recipe, int64_t size, const Operands& parameters, const Formula& formula,
                   DType dtype);
// dst = table[bits of x].
void look_up(Recipe& recipe, const Operand& table, const Operand& x, const Operand& dst);

}  // namespace tentacl
