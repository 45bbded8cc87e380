#include <cmath>

#include "ops/activation.h"
#include "ops/pointwise.h"

namespace tentacl {
namespace {

DType operand_dtype(const Definition& op) {
  op.expect_operands(1, 1);
  return promote(op.src);
}

void define_unary(Definition& op, DType dtype, DType result, const Activation::Function& function) {
  define_promoted(op, dtype, result, [&](const Values& in) { return function(in[0]); });
}

template <Value (*kFunction)(Value)>
void define_real(Definition& op, Attrs&) {
  const DType dtype = to_float(operand_dtype(op));
  define_unary(op, dtype, dtype, kFunction);
}

template <Op kOp>
Value step(Value x) {
  return x.apply(kOp);
}
Value inverse_root(Value x) { return 1 / root(x); }

// Integers stay integers in these.
template <Value (*kFunction)(Value)>
void define_signed(Definition& op, Attrs&) {
  const DType dtype = operand_dtype(op);
  if (dtype == DType::Bool) fail(ErrorKind::Type, "does not take booleans; cast them first");
  define_unary(op, dtype, dtype, kFunction);
}

Value negative(Value x) { return is_complex(x.dtype()) ? 0 - x : -x; }
Value reciprocal(Value x) { return is_float(x.dtype()) ? 1 / x : quotient(x.like(1), x); }
Value sign(Value x) {
  if (is_float(x.dtype()))
    return x.apply(Op::IfNegative, {-1.0, (-x).apply(Op::IfNegative, {1.0, absolute(x)})});
  return is_signed(x.dtype()) ? clip(x, -1, 1) : minimum(x, 1);
}

// Of an integer and a power of ten, exactly. Ties go to even, and a result out of range wraps.
Value rounded_to_multiple(Value x, double unit) {
  const DType wide = size_of(x.dtype()) == 8 ? DType::UInt64 : DType::UInt32;
  if (unit > max_bits(wide)) return x.like(0);
  const Value bits = x.cast(wide), size = select(x < 0, 0 - bits, bits),
              step = bits.like_bits(uint64_t(unit));
  const Value below = quotient(size, step);
  const Value result =
      (below + (size - below * step + (below & 1) > (step >> 1)).cast(wide)) * step;
  return select(x < 0, 0 - result, result);
}

template <Op kOp>
void define_rounding(Definition& op, Attrs& attrs) {
  const DType dtype = operand_dtype(op);
  const int64_t decimals = kOp == Op::Round ? attrs.integer("decimals", 0) : 0;
  const double factor = std::pow(10.0, std::abs(double(decimals)));
  define_unary(op, dtype, dtype, [&](Value x) {
    if (!is_float(dtype)) return decimals < 0 ? rounded_to_multiple(x, factor) : x;
    return decimals == 0  ? x.apply(kOp)
           : decimals > 0 ? rounded(x * factor) / factor
                          : rounded(x / factor) * factor;
  });
}

template <bool kNan>
void define_test(Definition& op, Attrs&) {
  const DType dtype = operand_dtype(op);
  define_unary(op, dtype, DType::Bool, [&](Value x) {
    return kNan || !is_float(dtype) ? not_equal(x, x) : equal(absolute(x), INFINITY);
  });
}

// The larger part is taken out of the root, so that no square overflows.
Value modulus(Value z) {
  const Value bits = z.bitcast(DType::UInt64);
  const auto part = [](Value half) {
    return absolute(half.cast(DType::UInt32).bitcast(DType::Float32));
  };
  const Value a = part(bits), b = part(bits >> 32), larger = maximum(a, b);
  const Value result = larger * root(square(minimum(a, b) / larger) + 1);
  return select(equal(a, INFINITY) | equal(b, INFINITY), a.like(INFINITY),
                select(equal(larger, 0), larger, result));
}

void define_abs(Definition& op, Attrs&) {
  const DType dtype = operand_dtype(op);
  define_unary(op, dtype, is_complex(dtype) ? DType::Float32 : dtype,
               is_complex(dtype) ? modulus : absolute);
}

// Looks each value up in a table, which the host computes so that all devices share it.
void define_quantized_activation(Definition& op, const Activation& activation) {
  const Quantization q = *op.quantization;
  q.expect_per_tensor(1);
  op.dst = {{op.src[0].shape, q.result_dtype()}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (q.has_output() && !activation.program(DType::Float32).as_clamp()) {
      return look_up(recipe, q.table(recipe, src, activation), src[0], dst[0]);
    }
    q.write_values(recipe, src, 0, src[0], dst[0], activation);
  };
}

void define_activation(Definition& op, const Activation& activation) {
  const DType dtype = activation.result_dtype(operand_dtype(op));
  if (op.quantization) return define_quantized_activation(op, activation);
  define_unary(op, dtype, dtype, activation);
}

template <size_t N>
struct Name {
  constexpr Name(const char (&text)[N]) { std::copy_n(text, N, letters); }
  char letters[N];
};

template <Name kName>
constexpr OperatorRow activation_row() {
  return {kName.letters,
          [](Definition& op, Attrs& attrs) { define_activation(op, {kName.letters, attrs}); },
          OperatorRow::kQTensors};
}

void define_astype(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const auto dtype = attrs.dtype("dtype");
  if (!dtype) fail(ErrorKind::Type, "dtype is missing");
  expect_convertible(op.src[0].dtype, *dtype);
  if (kind_of(*dtype) >= Kind::Float && *dtype != DType::Complex128) op.pass_scalars_as(*dtype);
  if (op.src[0].dtype != DType::Complex128 && *dtype != DType::Complex128)
    return define_program(op, Program::copy(op.src[0].dtype, *dtype));
  op.dst = {{op.src[0].shape, *dtype}};
  op.pointwise = true;
  op.lower = [](Recipe& recipe, const Operands& src, const Operands& dst) {
    recipe.copy(src[0], dst[0]);
  };
}

void define_bitcast(Definition& op, Attrs& attrs) {
  const DType from = operand_dtype(op), to = attrs.dtype("dtype").value_or(from);
  if (size_of(from) != size_of(to)) fail(ErrorKind::Type, from, " and ", to, " differ in size");
  op.pass_scalars_as(from);
  define_pointwise(op, to, [&](const Values& in) { return in[0].bitcast(to); });
}

constexpr OperatorRow kOperators[] = {
    {"abs", define_abs, OperatorRow::kComplex64},
    {"negative", define_signed<negative>, OperatorRow::kComplex64},
    {"sign", define_signed<sign>},
    {"reciprocal", define_signed<reciprocal>},
    {"exp", define_real<exponential>},
    {"expm1", define_real<step<Op::Expm1>>},
    {"bitcast", define_bitcast, OperatorRow::kComplex64},
    {"log", define_real<step<Op::Log>>},
    {"sin", define_real<step<Op::Sin>>},
    {"cos", define_real<step<Op::Cos>>},
    {"erf", define_real<step<Op::Erf>>},
    {"rsqrt", define_real<inverse_root>},
    {"round", define_rounding<Op::Round>},
    {"floor", define_rounding<Op::Floor>},
    {"ceil", define_rounding<Op::Ceil>},
    {"isnan", define_test<true>},
    {"isinf", define_test<false>},
    {"astype", define_astype, OperatorRow::kComplex64 | OperatorRow::kComplex128},
    {"activate", [](Definition& op, Attrs& attrs) { define_activation(op, Activation(attrs)); },
     OperatorRow::kQTensors},
    activation_row<"elu">(),
    activation_row<"gelu">(),
    activation_row<"hardsigmoid">(),
    activation_row<"hardswish">(),
    activation_row<"leaky_relu">(),
    activation_row<"relu">(),
    activation_row<"relu6">(),
    activation_row<"sigmoid">(),
    activation_row<"silu">(),
    activation_row<"softplus">(),
    activation_row<"sqrt">(),
    activation_row<"square">(),
    activation_row<"tanh">(),
};

}  // namespace

std::span<const OperatorRow> unary_operators() { return kOperators; }

}  // namespace tentacl
