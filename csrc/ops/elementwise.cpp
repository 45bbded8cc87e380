#include "ops/activation.h"
#include "ops/definition.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

// Defines the operator as `formula` over the broadcast operands, cast to `result`.
template <class Formula>
void define_pointwise(Definition& op, DType result, const Formula& formula) {
  Dims shape;
  Program program;
  std::vector<Value> inputs;
  for (const TensorInfo& info : op.src) {
    const auto merged = broadcast_shapes(shape, info.shape);
    require(merged.has_value(), "shapes ", shape, " and ", info.shape,
            " cannot be broadcast together");
    shape = *merged;
    inputs.push_back(Value::input(program, info.dtype));
  }
  formula(inputs).cast(result);
  op.dst = {{shape, result}};
  op.pointwise = true;
  op.lower = [program](Recipe& recipe, const Operands& src, const Operands& dst) {
    recipe.elementwise(program, src, dst[0]);
  };
}

Op on_booleans(Op op) {
  if (op == Op::Subtract) fail(ErrorKind::Type, "booleans cannot be subtracted; cast them first");
  return op == Op::Add ? Op::Maximum : Op::Minimum;
}

template <Op kOp>
void define_arithmetic(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 2);
  const Activation activation(attrs);
  const DType dtype = kOp == Op::Divide ? to_float(promote(op.src)) : promote(op.src);
  const Op step = dtype == DType::Bool ? on_booleans(kOp) : kOp;
  op.pass_scalars_as(dtype);
  define_pointwise(op, activation.result_dtype(dtype), [&](const std::vector<Value>& in) {
    const DType compute = arithmetic_dtype(dtype);
    return activation(in[0].cast(compute).apply(step, in[1].cast(compute)));
  });
}

void define_activation(Definition& op, const Activation& activation) {
  op.expect_operands(1, 1);
  const DType dtype = activation.result_dtype(promote(op.src));
  op.pass_scalars_as(dtype);
  define_pointwise(op, dtype, [&](const std::vector<Value>& in) { return activation(in[0]); });
}

void define_astype(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const auto dtype = attrs.dtype("dtype");
  if (!dtype) fail(ErrorKind::Type, "dtype is missing");
  if (is_float(*dtype)) op.pass_scalars_as(*dtype);
  define_pointwise(op, *dtype, [](const std::vector<Value>& in) { return in[0]; });
}

constexpr OperatorRow kOperators[] = {
    {"add", define_arithmetic<Op::Add>},
    {"subtract", define_arithmetic<Op::Subtract>},
    {"multiply", define_arithmetic<Op::Multiply>},
    {"divide", define_arithmetic<Op::Divide>},
    {"astype", define_astype},
    {"relu", [](Definition& op, Attrs& attrs) { define_activation(op, {"relu", attrs}); }},
    {"activate", [](Definition& op, Attrs& attrs) { define_activation(op, Activation(attrs)); }},
};

}  // namespace

std::span<const OperatorRow> elementwise_operators() { return kOperators; }

}  // namespace tentacl
