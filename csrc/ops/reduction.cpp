#include <cmath>
#include <utility>

#include "ops/definition.h"
#include "ops/promotion.h"
#include "ops/reduce.h"

namespace tentacl {
namespace {

// The `axis` and `keepdims` parameters.
struct Reduced {
  Reduced(const Definition& op, Attrs& attrs, std::vector<int64_t> by_default = {}) {
    op.expect_operands(1, 1);
    attrs.axis_is_none(true);
    kept = op.src[0].shape;
    const Dims all = Dims::range(kept.size());
    if (by_default.empty()) by_default.assign(all.begin(), all.end());
    std::vector<bool> reduced(kept.size());
    for (const int64_t given : attrs.integers("axis").value_or(by_default)) {
      const int axis = normalize_axis(given, kept.size());
      require(!reduced[axis], "axis ", axis, " is given twice");
      reduced[axis] = true;
      count *= std::exchange(kept[axis], 1);
    }
    const bool keepdims = attrs.flag("keepdims", false);
    for (int axis = 0; axis < kept.size(); ++axis) {
      if (keepdims || !reduced[axis]) shape.push_back(kept[axis]);
    }
  }
  Operand with_axes(const Operand& dst) const { return dst.view(*dst.info.reshaped(kept)); }

  Dims shape, kept;  // The result's, as it is and with all its axes.
  int64_t count = 1;
};

DType sum_dtype(Definition& op, Attrs& attrs) {
  const DType given = promote(op.src);
  op.pass_scalars_as(given);
  const DType dtype = attrs.dtype("dtype").value_or(
      is_float(given) ? given : integer_dtype(8, kind_of(given) != Kind::Unsigned));
  if (is_complex(dtype)) fail(ErrorKind::Type, "dtype cannot be ", dtype);
  return dtype;
}

// Converts as NumPy does, to the result's dtype first, but rounds no 16-bit float twice.
Value summand(Value x, DType dtype) {
  return x.cast(arithmetic_dtype(dtype)).cast(accumulator_dtype(dtype));
}

template <Reduce::Kind kKind>
void define_accumulation(Definition& op, Attrs& attrs) {
  const Reduced axes(op, attrs);
  const DType dtype = sum_dtype(op, attrs);
  op.dst = {{axes.shape, dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (axes.count == 0) return recipe.fill(dst[0], kKind == Reduce::Product);
    // Narrow integers are summed in 32 bits where that cannot overflow.
    const int bits = 8 * size_of(src[0].dtype());
    const bool narrow = kKind == Reduce::Sum && is_integer(dtype) && !is_float(src[0].dtype()) &&
                        bits <= 16 && axes.count < int64_t(1) << (31 - bits);
    reduce(
        recipe, kKind, src,
        [&](const Values& in) { return summand(in[0], narrow ? DType::Int32 : dtype); }, {},
        axes.with_axes(dst[0]));
  };
}

void define_quantized_mean(Definition& op, const Reduced& axes) {
  const Quantization q = *op.quantization;
  q.expect_per_tensor(1);
  require(axes.count > 0, "quantised values have no mean over an empty axis");
  op.dst = {{axes.shape, q.result_dtype()}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    const DType sum =
        axes.count < int64_t(1) << (30 - 8 * size_of(src[0].dtype())) ? DType::Int32 : DType::Int64;
    const Operand sums = reduce(
        recipe, Reduce::Sum, {src[0]}, [&](const Values& in) { return in[0].cast(sum); }, {},
        axes.kept);
    q.write(
        recipe, src, {sums, q.zero_point(src, 0), q.factor(recipe, src, 0)},
        [&](const Values& in) {
          return (in[0] - in[1].cast(sum) * axes.count).cast(DType::Float32) / axes.count *
                 in[2].cast(DType::Float32);
        },
        {}, axes.with_axes(dst[0]));
  };
}

void define_mean(Definition& op, Attrs& attrs) {
  const Reduced axes(op, attrs);
  if (op.quantization) return define_quantized_mean(op, axes);
  op.pass_scalars_as(promote(op.src));
  const DType dtype = attrs.dtype("dtype").value_or(to_float(op.src[0].dtype));
  if (!is_float(dtype)) fail(ErrorKind::Type, "dtype is ", dtype, ", but must be a float");
  op.dst = {{axes.shape, dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (axes.count == 0) return recipe.fill(dst[0], NAN);
    reduce(
        recipe, Reduce::Sum, src, [&](const Values& in) { return summand(in[0], dtype); },
        [&](Value sum) { return sum / axes.count; }, axes.with_axes(dst[0]));
  };
}

template <Reduce::Kind kKind>
void define_extreme(Definition& op, Attrs& attrs) {
  const Reduced axes(op, attrs);
  // With `allow_empty`, the extreme of nothing is the value that any other would replace.
  require(attrs.flag("allow_empty", false) || axes.count > 0, "x is ", op.src[0].shape,
          ", and an empty axis has no extreme");
  op.pass_scalars_as(promote(op.src));
  op.dst = {{axes.shape, op.src[0].dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (axes.count > 0) return reduce(recipe, kKind, src, {}, {}, axes.with_axes(dst[0]));
    // Infinities saturate to an integer dtype's limits.
    const bool is_false = kKind == Reduce::Max && dst[0].dtype() == DType::Bool;
    const double limit = is_false ? 0 : kKind == Reduce::Max ? -INFINITY : INFINITY;
    recipe.copy(recipe.table({limit}, {}, DType::Float32), dst[0]);
  };
}

template <Reduce::Kind kKind>
void define_position(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const bool flat = attrs.axis_is_none(true);
  const int axis = flat ? 0 : normalize_axis(attrs.integer("axis", 0), op.src[0].rank());
  const Reduced axes(op, attrs, std::vector<int64_t>(!flat, axis));
  require(axes.count > 0, "x is ", op.src[0].shape, ", and an empty axis has no extreme");
  op.pass_scalars_as(promote(op.src));
  op.dst = {{axes.shape, DType::Int64}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (flat)
      return find_extreme(recipe, kKind, recipe.reshape(src[0], {axes.count}),
                          recipe.reshape(dst[0], {1}));
    find_extreme(recipe, kKind, src[0].with_last(axis), axes.with_axes(dst[0]).with_last(axis));
  };
}

void define_cumsum(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const Dims shape =
      !attrs.axis_is_none(true) && op.src[0].rank() > 0 ? op.src[0].shape : Dims{op.src[0].size()};
  const int axis = normalize_axis(attrs.integer("axis", 0), shape.size());
  const DType dtype = sum_dtype(op, attrs);
  op.dst = {{shape, dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    Operand x = recipe.reshape(src[0], shape);
    if (!is_float(dtype) && size_of(dtype) < 4) x = recipe.as(x, dtype);
    cumulate(recipe, x.with_last(axis), dst[0].with_last(axis), accumulator_dtype(dtype));
  };
}

constexpr OperatorRow kOperators[] = {
    {"sum", define_accumulation<Reduce::Sum>},     {"prod", define_accumulation<Reduce::Product>},
    {"mean", define_mean, OperatorRow::kQTensors}, {"max", define_extreme<Reduce::Max>},
    {"min", define_extreme<Reduce::Min>},          {"argmax", define_position<Reduce::ArgMax>},
    {"argmin", define_position<Reduce::ArgMin>},   {"cumsum", define_cumsum},
};

}  // namespace

std::span<const OperatorRow> reduction_operators() { return kOperators; }

}  // namespace tentacl
