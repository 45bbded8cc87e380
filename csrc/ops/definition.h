// One function per operator checks its operands and parameters and infers its results, so that all
// back ends accept and refuse the same calls.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/attrs.h"
#include "ops/quantization.h"
#include "ops/recipe.h"

namespace tentacl {

struct Definition {
  // The operands as given. The operator sets the dtype that each weak scalar is to be passed in.
  std::vector<TensorInfo> src;
  std::vector<TensorInfo> dst;
  std::function<void(Recipe&, const Operands& src, const Operands& dst)> lower;

  // Set if the operator is no more than this, on its broadcast operands.
  std::optional<Program> program;
  // Set for a float product with no activation: the same as `lower`, but ending in this one, which
  // is in the dtype of the sums. With `accumulates`, what dst holds is added first.
  std::function<void(Recipe&, const Operands& src, const Operand& dst, const Program& activation,
                     bool accumulates)>
      lower_with_epilogue;

  // Set for a call on QTensors. Their scales and zero points follow the operands that the operator
  // sees while it is being defined.
  std::optional<Quantization> quantization;
  // Operands from this one on are weights, which Operator::prepare declares constant.
  size_t first_weight = SIZE_MAX;
  // Each result element depends on the same element of each operand alone. So it can run in place,
  // and into a destination that the result broadcasts to.
  bool pointwise = false;
  // It brings its sources to the device itself.
  bool stages_sources = false;
  // It takes sources and destinations wherever they are.
  bool crosses_devices = false;
  // No OpenCL device can run it.
  bool host_only = false;
  // For choosing a device: the arithmetic, and the steps that have to follow one another.
  double flops = 0;
  double host_speedup = 1;  // On that arithmetic, from multiplying bytes or from Winograd.
  int64_t sequential_steps = 0;

  void expect_operands(size_t fewest, size_t most) const;
  void pass_scalars_as(DType dtype);
};

// Throws an Error that names the operator if the call is wrong.
Definition define(const std::string& name, std::vector<TensorInfo> src, Attrs attrs);
inline Definition define(const std::string& name, std::vector<TensorInfo> src,
                         const AttrWriter& attrs) {
  return define(name, std::move(src), Attrs(attrs.words));
}

// Puts the operator's name in front of any Error from `body`.
template <class Body>
auto naming(const std::string& name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.kind, name, ": ", error.what());
  }
}

struct OperatorRow {
  enum Takes { kComplex64 = 1, kComplex128 = 2, kQTensors = 4 };  // Besides real numbers.
  const char* name;
  void (*define)(Definition&, Attrs&);
  int takes = 0;
};

// One table per family.
std::span<const OperatorRow> arithmetic_operators(), attention_operators(), convolution_operators(),
    detection_operators(), einsum_operators(), fourier_operators(), indexing_operators(),
    interpolation_operators(), logic_operators(), matmul_operators(), movement_operators(),
    normalization_operators(), pooling_operators(), quantization_operators(), recurrent_operators(),
    reduction_operators(), sorting_operators(), unary_operators();

// Counts a negative axis from the end.
int normalize_axis(int64_t axis, int rank);

// For operators with optional operands, whose `operands` parameter names those that are given.
// Without it, they are the first of `known`.
class OperandNames {
 public:
  OperandNames(const Definition& op, Attrs& attrs, const std::vector<std::string>& known);

  bool has(std::string_view name) const { return position(name) < names_.size(); }
  size_t position(std::string_view name) const;
  void expect(std::string_view name) const { require(has(name), name, " is missing"); }
  template <class List>
  const auto& get(const List& list, std::string_view name) const {
    expect(name);
    return list[position(name)];
  }
  std::optional<Operand> find(const Operands& operands, std::string_view name) const {
    return has(name) ? std::optional(get(operands, name)) : std::nullopt;
  }
  // Raises if it is given with another shape.
  void expect_shape(const Definition& op, std::string_view name, const Dims& shape) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace tentacl
