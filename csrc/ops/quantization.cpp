#include "ops/quantization.h"

#include <cmath>

#include "ops/definition.h"
#include "ops/promotion.h"
#include "ops/reduce.h"

namespace tentacl {
namespace {

constexpr DType kFloat = DType::Float32;

void expect_quantized_dtype(DType dtype) {
  if (dtype == DType::Int8 || dtype == DType::UInt8 || dtype == DType::Int16) return;
  fail(ErrorKind::Type, "quantised values are int8, uint8 or int16, not ", dtype);
}

std::array<double, 2> range_of(DType dtype) {
  return {double(int64_t(min_bits(dtype))), double(max_bits(dtype))};
}

// Checks (x, scale, zero point), and returns the axis of per-channel parameters.
int take_parameters(Definition& op, Attrs& attrs) {
  op.expect_operands(3, 3);
  const bool per_channel = !attrs.axis_is_none(true);
  const int axis = per_channel ? normalize_axis(attrs.integer("axis", 0), op.src[0].rank()) : 0;
  for (const int i : {1, 2}) {
    TensorInfo& info = op.src[i];
    if (info.weak) info.dtype = kFloat;
    require(info.rank() == 0 || (per_channel && info.shape == Dims{op.src[0].shape[axis]}) ||
                (info.shape == Dims{1} && op.src[0].rank() > 0),
            i == 1 ? "scale" : "zero_point", " is ", info.shape, ", but must be one number",
            per_channel ? text(", or one per element of axis ", axis, " of ", op.src[0].shape)
                        : "; or pass axis=");
  }
  return axis;
}

void define_conversion(Definition& op, int axis, DType result, const Formula& formula) {
  op.dst = {{op.src[0].shape, result}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    const auto spread = [&](const Operand& x) {
      return recipe.as(x, kFloat).along(axis, src[0].rank());
    };
    recipe.map({src[0], spread(src[1]), spread(src[2])}, formula, dst[0]);
  };
}

void define_quantize(Definition& op, Attrs& attrs) {
  const int axis = take_parameters(op, attrs);
  const DType dtype = attrs.dtype("dtype").value_or(DType::Int8);
  expect_quantized_dtype(dtype);
  const bool away = attrs.choice("rounding", {"half_even", "half_away"});
  op.pass_scalars_as(kFloat);
  define_conversion(op, axis, dtype, [=](const Values& in) {
    Value x = in[0].cast(kFloat) / in[1];
    if (away)
      x = select(equal(absolute(x - rounded(x)), 0.5), x + x.apply(Op::IfNegative, {-0.5, 0.5}), x);
    return x.apply(Op::Quantize, {in[2], range_of(dtype)[0], range_of(dtype)[1]}, dtype);
  });
}

void define_dequantize(Definition& op, Attrs& attrs) {
  const int axis = take_parameters(op, attrs);
  if (op.src[0].dtype != DType::Int32) expect_quantized_dtype(op.src[0].dtype);
  define_conversion(op, axis, kFloat,
                    [](const Values& in) { return dequantized(in[0], in[2], in[1]); });
}

// To uint8 over the range of x and zero. Its results are the values, the scale and the zero point.
void define_dynamic_quantize(Definition& op, Attrs&) {
  op.expect_operands(1, 1);
  op.pass_scalars_as(kFloat);
  op.dst = {{op.src[0].shape, DType::UInt8}, {{}, kFloat}, {{}, DType::UInt8}};
  op.lower = [](Recipe& recipe, const Operands& src, const Operands& dst) {
    const Operand x = recipe.as(src[0], kFloat);
    const auto bound = [&](Reduce::Kind kind) {
      if (x.info.size() == 0) return recipe.table({0}, {}, kFloat);
      return recipe.reshape(reduce(recipe, kind, {x}, {}, {}, Dims::filled(x.rank(), 1)), {});
    };
    const Operand low = bound(Reduce::Min), high = bound(Reduce::Max);
    recipe.map(
        {low, high},
        [](const Values& in) {
          const Value range = maximum(in[1], 0) - minimum(in[0], 0);
          return select(equal(range, 0), range.like(1), range / 255);
        },
        dst[1]);
    recipe.map(
        {low, dst[1]}, [](const Values& in) { return rounded(-minimum(in[0], 0) / in[1]); },
        dst[2]);
    recipe.map(
        {x, dst[1], dst[2]},
        [](const Values& in) {
          return (in[0] / in[1])
              .apply(Op::Quantize, {in[2].cast(kFloat), 0.0, 255.0}, DType::UInt8);
        },
        dst[0]);
  };
}

constexpr OperatorRow kOperators[] = {{"quantize", define_quantize},
                                      {"dynamic_quantize", define_dynamic_quantize},
                                      {"dequantize", define_dequantize}};

}  // namespace

std::span<const OperatorRow> quantization_operators() { return kOperators; }

Quantization::Quantization(std::vector<TensorInfo>& src, Attrs& attrs)
    : count_(attrs.integer("quantized", 0)),
      result_(attrs.dtype("dtype")),
      symmetric_(attrs.flag("symmetric", false)),
      gives_sums_(attrs.flag("sums", false)) {
  const size_t parameters = 2 * (count_ + has_output());
  require(count_ >= 1 && count_ <= src.size() && src.size() >= count_ + parameters,
          "each quantised operand, and a quantised result, needs a scale and a zero point");
  first_ = src.size() - parameters;
  if (result_) expect_quantized_dtype(*result_);
  for (size_t i = 0; i < count_; ++i) expect_quantized_dtype(src[i].dtype);
  for (size_t i = first_; i < src.size(); ++i) {
    if (src[i].weak) src[i].dtype = kFloat;
    require(src[i].rank() <= 1, "a scale or zero point is ", src[i].shape,
            ", but must be a number or a vector");
    sizes_.push_back(src[i].size());
  }
}

void Quantization::expect_per_tensor(size_t count, int64_t channels) const {
  if (count != count_)
    fail(ErrorKind::Type, "takes ", count, " QTensors, or none, but got ", count_);
  for (size_t i = 0; i < sizes_.size(); ++i) {
    require(sizes_[i] == 1 || (i / 2 == 1 && count_ > 1 && sizes_[i] == channels), "got ",
            sizes_[i],
            " scales or zero points; only a weight may have more than one, and then one per output "
            "channel");
  }
}

void Quantization::expect_clamp(const Activation& activation) const {
  if (!has_output() || activation.program(kFloat).as_clamp()) return;
  fail(ErrorKind::Unsupported,
       "only relu, relu6 and clip fuse into a quantised result; apply others with activate");
}

Operand Quantization::parameter(const Operands& src, size_t index) const {
  const Operand& operand = src[first_ + index];
  return operand.shape() == Dims{1} ? operand.at(0, 0) : operand;
}

Operand Quantization::factor(Recipe& recipe, const Operands& src, size_t i) const {
  if (!has_output()) return scale(src, i);
  return recipe.map({scale(src, i), output_scale(src)},
                    [](const Values& in) { return in[0].cast(kFloat) / in[1].cast(kFloat); });
}

Operand Quantization::product_factor(Recipe& recipe, const Operands& src,
                                     std::optional<Operand> dst) const {
  const Operands factors{factor(recipe, src, 0), scale(src, 1)};
  if (!dst) dst = recipe.temporary({broadcast_shape(factors), kFloat});
  recipe.map(
      factors, [](const Values& in) { return in[0].cast(kFloat) * in[1].cast(kFloat); }, *dst);
  return *dst;
}

Operand Quantization::centered(Recipe& recipe, const Operands& src, size_t i, DType dtype,
                               int axis) const {
  const Operand result = recipe.temporary(src[i].info.packed_as(dtype));
  const Operand values = src[i].view(src[i].info.unbroadcast());
  const Operand offset = recipe.as(zero_point(src, i), dtype).along(axis, values.rank());
  const auto formula = [&](const Values& in) { return in[0].cast(dtype) - in[1]; };
  if (offset.rank() > 0) return recipe.map({src[i], offset}, formula);
  recipe.map({values, offset}, formula, result.view(result.info.unbroadcast()));
  return result;
}

std::array<Value, 2> Quantization::bounds(Value scale, Value zero_point,
                                          const Activation& activation) const {
  const auto limits = *activation.program(kFloat).as_clamp();
  const auto range = range_of(*result_);
  const auto bound = [&](int side) {
    if (limits[side] == (side ? INFINITY : -INFINITY)) return scale.cast(kFloat).like(range[side]);
    return clip(rounded(limits[side] / scale.cast(kFloat)) + zero_point.cast(kFloat), range[0],
                range[1]);
  };
  return {bound(0), bound(1)};
}

void Quantization::write(Recipe& recipe, const Operands& src, Operands inputs, const Formula& steps,
                         const Activation& activation, const Operand& dst) const {
  if (!has_output())
    return recipe.map(inputs, [&](const Values& in) { return activation(steps(in)); }, dst);
  const size_t own = inputs.size();
  inputs.push_back(output_zero_point(src));
  for (int side = 0; side < 2 && !activation.is_identity(); ++side) {
    inputs.push_back(recipe.map({output_scale(src), output_zero_point(src)}, [&](const Values& in) {
      return bounds(in[0], in[1], activation)[side];
    }));
  }
  const auto range = range_of(*result_);
  recipe.map(
      inputs,
      [&](const Values& in) {
        const auto bound = [&](int side) {
          return activation.is_identity() ? Term(range[side]) : in[own + 1 + side];
        };
        return steps(in).apply(Op::Quantize, {in[own].cast(kFloat), bound(0), bound(1)}, *result_);
      },
      dst);
}

void Quantization::write_values(Recipe& recipe, const Operands& src, size_t i,
                                const Operand& values, const Operand& dst,
                                const Activation& activation) const {
  write(
      recipe, src, {values, zero_point(src, i), factor(recipe, src, i)},
      [](const Values& in) { return dequantized(in[0], in[1], in[2]); }, activation, dst);
}

void Quantization::write_scaled(Recipe& recipe, const Operands& src, const Operand& integers,
                                const Operand& factors, const Operand& dst) const {
  write(
      recipe, src, {integers, factors},
      [](const Values& in) { return in[0].cast(DType::Float32) * in[1]; }, {}, dst);
}

Operand Quantization::table(Recipe& recipe, const Operands& src,
                            const Activation& activation) const {
  const DType dtype = src[0].dtype();
  const auto range = range_of(*result_);
  return host_table(
      recipe, int64_t(1) << 8 * size_of(dtype),
      {scale(src, 0), zero_point(src, 0), output_scale(src), output_zero_point(src)},
      [&](const Values& in) {
        const Value q = in[0].cast(DType::Int32).cast(dtype).cast(DType::Float64);
        const Value steps = (activation((q - in[2]) * in[1]) / in[3]).cast(kFloat);
        return steps.apply(Op::Quantize, {in[4].cast(kFloat), range[0], range[1]}, *result_);
      },
      *result_);
}

Value dequantized(Value q, Value zero_point, Value scale) {
  if (size_of(q.dtype()) > 2)
    return (q.cast(kFloat) - zero_point.cast(kFloat)) * scale.cast(kFloat);
  return q.apply(Op::Dequantize, {zero_point.cast(kFloat), scale.cast(kFloat)}, kFloat);
}

Operand host_table(Recipe& recipe, int64_t size, const Operands& parameters, const Formula& formula,
                   DType dtype) {
  Operands inputs{recipe.iota(size, DType::Int32, &recipe.host())};
  for (const Operand& parameter : parameters)
    inputs.push_back(recipe.on(&recipe.host(), parameter));
  const Operand table = recipe.temporary({{size}, dtype}, &recipe.host());
  recipe.map(
      inputs,
      [&](Values in) {
        for (Value& value : in) value = value.cast(kFloat).cast(DType::Float64);
        return formula(in);
      },
      table);
  return recipe.on(&recipe.device(), table);
}

void look_up(Recipe& recipe, const Operand& table, const Operand& x, const Operand& dst) {
  const Operand index =
      size_of(x.dtype()) == 1 ? x.reinterpreted(DType::UInt8) : recipe.as(x, DType::Int32);
  recipe.add(Gather{table.shape()[0], 1},
             {table.at(0, 0).broadcast_to(dst.shape()), index.broadcast_to(dst.shape())}, dst);
}

}  // namespace tentacl
