// Comparisons, logical and bitwise operators, and choosing between values.
#include "ops/pointwise.h"
#include "ops/variants.h"

namespace tentacl {
namespace {

using Comparison = Value (*)(Value, Value);

// Whether float32 could round an integer that meets a float, or a scalar that meets an integer.
bool needs_float64(const TensorInfo& whole, const TensorInfo& real) {
  return !is_float(whole.dtype) && is_float(real.dtype) &&
         (real.weak || (!whole.weak && size_of(whole.dtype) >= 4));
}

// The nearest float32, and what that leaves. It is exact for integers of up to 48 bits.
std::array<Value, 2> float_parts(Value x) {
  constexpr DType kFloat = DType::Float32;
  if (x.dtype() == DType::Float64)
    return {x.cast(kFloat), (x - x.cast(kFloat).cast(x.dtype())).cast(kFloat)};
  if (is_float(x.dtype()) || size_of(x.dtype()) < 4)
    return {x.cast(kFloat), x.cast(kFloat).like(0)};
  const Value bits = x & 0xffffff, high = (x - bits).cast(kFloat), low = bits.cast(kFloat);
  return {high + low, high - (high + low) + low};
}

// In float64, as NumPy does; on a device that lacks it, in pairs of float32.
void define_wide_comparison(Definition& op, Comparison compare) {
  define_promoted(op, DType::Float64, DType::Bool,
                  [&](const Values& in) { return compare(in[0], in[1]); });
  op.program.reset();  // It would need float64 wherever it was fused.
  op.lower = [=, usual = op.lower](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (recipe.device().can_hold({{}, DType::Float64}) && !is_forced("compare.pairs"))
      return usual(recipe, src, dst);
    Operands parts;
    for (int i = 0; i < 4; ++i) {
      const Operand& x = src[i / 2];  // A scalar is parted on the host.
      const Operand part = recipe.temporary({x.shape(), DType::Float32}, x.device);
      recipe.map({x}, [&](const Values& in) { return float_parts(in[0])[i % 2]; }, part);
      parts.push_back(recipe.on(&recipe.device(), part));
    }
    recipe.map(
        parts,
        [&](const Values& in) {
          return select(equal(in[0], in[2]), compare(in[1], in[3]), compare(in[0], in[2]));
        },
        dst[0]);
  };
}

template <Op kOp, bool kSwapped = false>
void define_comparison(Definition& op, Attrs&) {
  op.expect_operands(2, 2);
  const DType common = promote(op.src);
  const auto compare = [](Value a, Value b) {
    return (kSwapped ? b : a).apply(kOp, {kSwapped ? a : b}, DType::Bool);
  };
  if (common != DType::Float64 &&
      (needs_float64(op.src[0], op.src[1]) || needs_float64(op.src[1], op.src[0])))
    return define_wide_comparison(op, compare);
  if (!is_float(common) || !is_integer(op.src[0].dtype) || !is_integer(op.src[1].dtype)) {
    return define_promoted(op, common, DType::Bool,
                           [&](const Values& in) { return compare(in[0], in[1]); });
  }
  // No dtype holds both uint64 and a signed integer, yet they compare exactly: by sign, or else as
  // bits.
  define_pointwise(op, DType::Bool, [&](const Values& in) {
    const auto rank = [](Value x) { return (x >= 0).cast(DType::UInt64); };
    const Value a = rank(in[0]), b = rank(in[1]);
    return select(equal(a, b), compare(in[0].cast(DType::UInt64), in[1].cast(DType::UInt64)),
                  compare(a, b));
  });
}

template <Op kOp>
void define_logical(Definition& op, Attrs&) {
  op.expect_operands(2, 2);
  op.pass_scalars_as(DType::Bool);
  define_pointwise(op, DType::Bool, [](const Values& in) {
    return in[0].cast(DType::Bool).apply(kOp, {in[1].cast(DType::Bool)});
  });
}

void define_logical_not(Definition& op, Attrs&) {
  op.expect_operands(1, 1);
  op.pass_scalars_as(DType::Bool);
  define_pointwise(op, DType::Bool, [](const Values& in) { return equal(in[0].widened(), 0); });
}

DType bitwise_dtype(const Definition& op, size_t count) {
  op.expect_operands(count, count);
  const DType dtype = promote(op.src);
  if (is_float(dtype))
    fail(ErrorKind::Type, "takes integers or booleans, but the operands promote to ", dtype);
  return dtype;
}

template <Op kOp>
void define_bitwise(Definition& op, Attrs&) {
  const DType dtype = bitwise_dtype(op, 2);
  define_promoted(op, dtype, dtype, [](const Values& in) { return in[0].apply(kOp, {in[1]}); });
}

void define_invert(Definition& op, Attrs&) {
  const DType dtype = bitwise_dtype(op, 1);
  define_promoted(op, dtype, dtype, [&](const Values& in) {
    return dtype == DType::Bool ? equal(in[0], 0) : in[0] ^ -1;
  });
}

template <Op kOp>
void define_shift(Definition& op, Attrs&) {
  const DType given = bitwise_dtype(op, 2), dtype = given == DType::Bool ? DType::Int8 : given;
  define_promoted(op, dtype, dtype, [&](const Values& in) { return in[0].apply(kOp, {in[1]}); });
}

void define_where(Definition& op, Attrs&) {
  op.expect_operands(3, 3);
  const DType dtype = promote(std::span(op.src).subspan(1));
  if (dtype == DType::Complex128)
    fail(ErrorKind::Type, "complex64 and float64 cannot be mixed; cast one");
  if (is_complex(op.src[0].dtype)) fail(ErrorKind::Type, "the condition cannot be complex");
  op.pass_scalars_as(dtype);
  if (op.src[0].weak) op.src[0].dtype = DType::Bool;
  define_pointwise(op, dtype, [&](const Values& in) {
    return select(in[0].cast(DType::Bool), in[1].cast(dtype), in[2].cast(dtype));
  });
}

void define_clip(Definition& op, Attrs& attrs) {
  const OperandNames names(op, attrs, {"x", "min", "max"});
  const DType dtype = promote(op.src);
  define_promoted(op, dtype, dtype, [&](const Values& in) {
    Value x = names.get(in, "x");
    if (names.has("min")) x = maximum(x, names.get(in, "min"));
    return names.has("max") ? minimum(x, names.get(in, "max")) : x;
  });
}

constexpr OperatorRow kOperators[] = {
    {"equal", define_comparison<Op::Equal>},
    {"not_equal", define_comparison<Op::NotEqual>},
    {"less", define_comparison<Op::Less>},
    {"less_equal", define_comparison<Op::LessEqual>},
    {"greater", define_comparison<Op::Less, true>},
    {"greater_equal", define_comparison<Op::LessEqual, true>},
    {"logical_and", define_logical<Op::And>},
    {"logical_or", define_logical<Op::Or>},
    {"logical_xor", define_logical<Op::Xor>},
    {"logical_not", define_logical_not},
    {"bitwise_and", define_bitwise<Op::And>},
    {"bitwise_or", define_bitwise<Op::Or>},
    {"bitwise_xor", define_bitwise<Op::Xor>},
    {"bitwise_not", define_invert},
    {"left_shift", define_shift<Op::ShiftLeft>},
    {"right_shift", define_shift<Op::ShiftRight>},
    {"where", define_where, OperatorRow::kComplex64},
    {"clip", define_clip},
};

}  // namespace

std::span<const OperatorRow> logic_operators() { return kOperators; }

}  // namespace tentacl
