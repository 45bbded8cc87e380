// One function per operator checks its operands and parameters and infers its results, so that all
// back ends accept and refuse the same calls.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ops/attrs.h"
#include "ops/recipe.h"

namespace tentacl {

struct Definition {
  // The operands as given. The operator sets the dtype that each weak scalar is to be passed in.
  std::vector<TensorInfo> src;
  std::vector<TensorInfo> dst;
  std::function<void(Recipe&, const Operands& src, const Operands& dst)> lower;

  // Operands from this one on are weights, which Operator::prepare declares constant.
  size_t first_weight = SIZE_MAX;
  // Each result element depends on the same element of each operand alone. So it can run in place,
  // and into a destination that the result broadcasts to.
  bool pointwise = false;
  // It handles operands on any device itself.
  bool crosses_devices = false;
  double flops = 0;

  void expect_operands(size_t fewest, size_t most) const;
  void pass_scalars_as(DType dtype);
};

// Throws an Error that names the operator if the call is wrong.
Definition define(const std::string& name, std::vector<TensorInfo> src, Attrs attrs);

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
  const char* name;
  void (*define)(Definition&, Attrs&);
};

// One table per family.
std::span<const OperatorRow> convolution_operators(), elementwise_operators(), matmul_operators(),
    movement_operators(), pooling_operators();

// Counts a negative axis from the end.
int normalize_axis(int64_t axis, int rank);

}  // namespace tentacl
