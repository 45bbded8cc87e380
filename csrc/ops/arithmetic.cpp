#include <cmath>

#include "ops/activation.h"
#include "ops/exact_product.h"
#include "ops/pointwise.h"
#include "ops/reduce.h"
#include "ops/spatial.h"

namespace tentacl {
namespace {

using Binary = std::function<Value(Value, Value)>;

// Every binary operator takes an activation, which sees the result in its own dtype.
void define_binary(Definition& op, Attrs& attrs, DType common, DType result,
                   const Binary& function) {
  const Activation activation(attrs);
  define_promoted(op, common, activation.result_dtype(result), [&](const Values& in) {
    return activation(function(in[0], in[1]).cast(arithmetic_dtype(result)));
  });
}

DType common_dtype(const Definition& op) {
  op.expect_operands(2, 2);
  return promote(op.src);
}

// NumPy computes some operators on booleans as int8.
DType numeric_dtype(const Definition& op) {
  const DType dtype = common_dtype(op);
  return dtype == DType::Bool ? DType::Int8 : dtype;
}

int integer_divisor(double scale) {
  for (int shift = 0; shift <= 15; ++shift) {
    if (scale == 1.0 / (1 << shift)) return 1 << shift;
  }
  require(float(scale) == 1.0f / 255, "scale is ", scale,
          ", but for integers must be 1/255, or 1/2^n with n from 0 to 15");
  return 255;
}

// The real result is rounded once, to the output's quantisation.
void define_quantized_arithmetic(Definition& op, Attrs& attrs, Op step) {
  op.expect_operands(2, 2);
  const Quantization q = *op.quantization;
  q.expect_per_tensor(2);
  const Activation activation(attrs);
  op.dst = {{broadcast_operands(op.src), q.result_dtype()}};
  q.expect_clamp(activation);
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    const Operand b_factor = step == Op::Multiply ? q.scale(src, 1) : q.factor(recipe, src, 1);
    q.write(
        recipe, src,
        {src[0], q.zero_point(src, 0), q.factor(recipe, src, 0), src[1], q.zero_point(src, 1),
         b_factor},
        [&](const Values& in) {
          return dequantized(in[0], in[1], in[2]).apply(step, {dequantized(in[3], in[4], in[5])});
        },
        activation, dst[0]);
  };
}

template <Op kOp>
void define_arithmetic(Definition& op, Attrs& attrs) {
  if (op.quantization) return define_quantized_arithmetic(op, attrs, kOp);
  const DType promoted = common_dtype(op), result = attrs.dtype("dtype").value_or(promoted);
  const bool saturates = attrs.choice("overflow", {"wrap", "saturate"}) && is_integer(result);
  const double scale = kOp == Op::Multiply ? attrs.real("scale", 1) : 1;
  const auto rounding = Rounding(
      kOp == Op::Multiply ? attrs.choice("rounding", {"half_even", "half_away", "zero"}) : 0);
  const bool exact = is_integer(result) && (saturates || scale != 1);
  if (kind_of(result) < kind_of(promoted) && !(exact && is_integer(promoted))) {
    fail(ErrorKind::Type, "dtype is ", result, ", which cannot hold a result of ", promoted);
  }
  const DType common = exact ? promote(promoted, result) : result;
  if (is_float(common) && exact)
    fail(ErrorKind::Type, "no integer holds both ", promoted, " and ", result);
  define_binary(op, attrs, common, result, [&](Value a, Value b) {
    if (common == DType::Bool) {
      if (kOp == Op::Subtract)
        fail(ErrorKind::Type, "booleans cannot be subtracted; cast them first");
      if (scale != 1) fail(ErrorKind::Type, "booleans cannot be scaled; pass dtype=");
      return kOp == Op::Add ? maximum(a, b) : minimum(a, b);
    }
    if (!exact) return scale == 1 ? a.apply(kOp, {b}) : a * b * scale;
    if (kOp == Op::Multiply)
      return exact_product(a, b, integer_divisor(scale), rounding, saturates, result);
    return saturated(a.apply(kOp == Op::Add ? Op::AddSaturate : Op::SubtractSaturate, {b}), result);
  });
}

// Whether a truncated division was rounded up, so that flooring it takes one off.
Value overshot(Value remainder, Value b) {
  return not_equal(remainder, 0) & not_equal(remainder < 0, b < 0);
}

// For floats these follow NumPy, which starts from the exact fmod.
Value floor_divide(Value a, Value b) {
  if (is_integer(a.dtype()))
    return a.apply(is_signed(a.dtype()) ? Op::FloorQuotient : Op::Quotient, {b});
  const Value rest = a.apply(Op::Fmod, {b}), ratio = a / b;
  const Value estimate = (a - rest) / b - overshot(rest, b).cast(a.dtype());
  const Value below = estimate.apply(Op::Floor),
              whole = below + (estimate - below > 0.5).cast(a.dtype());
  return select(equal(b, 0), ratio, select(equal(estimate, 0), ratio * 0, whole));
}

Value floor_remainder(Value a, Value b) {
  if (is_integer(a.dtype())) return select(equal(b, 0), b, a - floor_divide(a, b) * b);
  const Value rest = a.apply(Op::Fmod, {b});
  return select(equal(rest, 0), b.apply(Op::IfNegative, {-0.0, 0.0}),
                select(overshot(rest, b), rest + b, rest));
}

// As in C: the quotient is truncated, and the remainder has the sign of a.
Value truncated_divide(Value a, Value b) {
  if (!is_integer(a.dtype())) fail(ErrorKind::Type, "takes only integers");
  return quotient(a, b);
}

Value truncated_remainder(Value a, Value b) {
  if (is_float(a.dtype())) return a.apply(Op::Fmod, {b});
  return select(equal(b, 0), b, a - quotient(a, b) * b);
}

template <Value (*kFunction)(Value, Value)>
void define_numeric(Definition& op, Attrs& attrs) {
  define_binary(op, attrs, numeric_dtype(op), numeric_dtype(op), kFunction);
}

Value squared_difference(Value a, Value b) { return square(a - b); }

template <Op kOp>
void define_step(Definition& op, Attrs& attrs) {
  const DType dtype = kOp == Op::Divide ? to_float(common_dtype(op)) : common_dtype(op);
  define_binary(op, attrs, dtype, dtype, [](Value a, Value b) { return a.apply(kOp, {b}); });
}

// `exponent` repeats a scalar exponent that has a quicker way.
void define_power(Definition& op, Attrs& attrs) {
  const DType dtype = numeric_dtype(op);
  const double known = attrs.real("exponent", NAN);
  const bool checked = is_integer(dtype) && is_signed(op.src[1].dtype) && !(known >= 0);
  define_binary(op, attrs, dtype, dtype, [&](Value a, Value b) {
    if (known == 2) return a * a;
    if (known == 3) return a * a * a;
    if (known == 0.5) return root(a);
    return known == -1 && is_float(dtype) ? 1 / a : a.apply(Op::Power, {b});
  });
  if (!checked) return;
  op.program.reset();
  op.lower = [lower = op.lower](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    fail_if_greatest(recipe, {src[1]}, [](const Values& in) { return in[0] < 0; }, {},
                     {ErrorKind::Value, "integers cannot be raised to negative integer powers"});
    lower(recipe, src, dst);
  };
}

// A weight with one axis has a value per channel; any other broadcasts.
void define_prelu(Definition& op, Attrs& attrs) {
  const DType dtype = to_float(common_dtype(op));
  const int rank = op.src[0].rank(), axis = Layout(attrs).channel_axis(rank);
  const TensorInfo weight = op.src[1];
  const bool per_channel = weight.rank() == 1 && rank > 0;
  while (per_channel && op.src[1].rank() < rank - axis) op.src[1] = op.src[1].with_axis(1);
  require(broadcast_shapes(op.src[0].shape, op.src[1].shape) == op.src[0].shape, "weight is ",
          weight.shape, ", but must have one value per channel of x ", op.src[0].shape,
          ", or broadcast to it");
  define_binary(op, attrs, dtype, dtype,
                [](Value x, Value slope) { return x.apply(Op::IfNegative, {x * slope, x}); });
  if (!per_channel) return;
  op.src[1] = weight;
  op.pointwise = false;
  op.program.reset();
  op.lower = [=, lower = op.lower](Recipe& recipe, const Operands& src, const Operands& dst) {
    lower(recipe, {src[0], src[1].along(axis, rank)}, dst);
  };
}

constexpr int kComplexOrQuantized = OperatorRow::kComplex64 | OperatorRow::kQTensors;
constexpr OperatorRow kOperators[] = {
    {"add", define_arithmetic<Op::Add>, kComplexOrQuantized},
    {"subtract", define_arithmetic<Op::Subtract>, kComplexOrQuantized},
    {"multiply", define_arithmetic<Op::Multiply>, kComplexOrQuantized},
    {"divide", define_step<Op::Divide>},
    {"maximum", define_step<Op::Maximum>},
    {"minimum", define_step<Op::Minimum>},
    {"floor_divide", define_numeric<floor_divide>},
    {"remainder", define_numeric<floor_remainder>},
    {"truncated_divide", define_numeric<truncated_divide>},
    {"fmod", define_numeric<truncated_remainder>},
    {"squared_difference", define_numeric<squared_difference>},
    {"power", define_power},
    {"prelu", define_prelu},
};

}  // namespace

std::span<const OperatorRow> arithmetic_operators() { return kOperators; }

}  // namespace tentacl
