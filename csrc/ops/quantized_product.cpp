#include "ops/quantized_product.h"

#include <cmath>

#include "ops/reduce.h"

namespace tentacl {
namespace {

constexpr DType kFloat = DType::Float32, kInt = DType::Int32;

// One per element of the first axis.
Operand weight_sums(Recipe& recipe, const Operand& weight) {
  const int64_t outputs = weight.shape()[0];
  const Dims shape = Dims::filled(weight.rank(), 1).with(0, outputs);
  const Operand sums = reduce(
      recipe, Reduce::Sum, {weight}, [](const Values& in) { return in[0].cast(kInt); }, {}, shape);
  return recipe.reshape(sums, {outputs});
}

// Bytes whose last two axes are (groups, a multiple of 4), as int32 with those axes merged.
Operand as_words(Recipe& recipe, const Operand& bytes) {
  const Dims shape = bytes.shape().first(bytes.rank() - 2);
  return recipe.reshape(bytes, shape + Dims{bytes.shape().from(shape.size()).product() / 4, 4})
      .reinterpreted(kInt);
}

bool is_words_already(const Operand& bytes, const Dims& padded) {
  return bytes.shape() == padded && bytes.info.is_contiguous() &&
         (bytes.device->is_host || (bytes.alignment % 4 == 0 && bytes.offset % 4 == 0));
}

}  // namespace

Operands QuantizedProduct::bias_operands() const {
  if (!is_float(src_[2].dtype())) return {src_[2]};
  return {src_[2], q_.scale(src_, 0), q_.scale(src_, 1)};
}

// In steps of the product; a float bias is rounded to those. A bias that could overflow an integer
// sum is added as a float instead, so `dtype` picks the small values or the large, with zeros
// between.
Value QuantizedProduct::bias(const Values& in, DType dtype) const {
  const Value given = in[0].cast(kFloat);
  const Value steps = is_float(src_[2].dtype())
                          ? rounded(given / (in[1].cast(kFloat) * in[2].cast(kFloat)))
                          : given;
  const Value large = select(absolute(steps) < 1 << 24, steps.like(0), steps);
  return is_float(dtype) ? large : select(equal(large, 0), steps, 0).cast(dtype);
}

Operand QuantizedProduct::bias(DType dtype) const {
  return recipe.map(bias_operands(), [&](const Values& in) { return bias(in, dtype); });
}

void QuantizedProduct::lower_widened(const ProductRules& rules, const Operand& dst) const {
  const bool narrow =
      size_of(x().dtype()) == 1 && size_of(weight().dtype()) == 1 && rules.terms < 1 << 15;
  const DType sum = narrow ? kInt : DType::Int64;
  const Operand sums = recipe.temporary({dst.shape(), sum});
  Product product = Product::plain(
      {q_.centered(recipe, src_, 0, sum), q_.centered(recipe, src_, 1, sum, rules.weight_axis)},
      sums, sum);
  if (dst.dtype() == kInt) {
    x().info.size() == 0 ? recipe.fill(sums, 0) : rules.lower(recipe, product);
    return recipe.copy(sums, dst);
  }
  // A float32 result takes a float bias as it is.
  const bool biased = q_.first_parameter() == 3;
  const bool real_bias = biased && !q_.has_output() && is_float(src_[2].dtype());
  if (biased && !real_bias) product.src.push_back(bias(sum));
  x().info.size() == 0 ? add_bias_alone(recipe, product, rules.bias_axis)
                       : rules.lower(recipe, product);
  Operands inputs{sums, q_.product_factor(recipe, src_).along(rules.bias_axis, dst.rank())};
  if (biased)
    inputs.push_back((real_bias ? src_[2] : bias(kFloat)).along(rules.bias_axis, dst.rank()));
  q_.write(
      recipe, src_, inputs,
      [&](const Values& in) {
        const Value steps = in[0].cast(kFloat);
        return real_bias ? steps * in[1] + in[2].cast(kFloat)
                         : (biased ? steps + in[2] : steps) * in[1];
      },
      activation_, dst);
}

// Kernels multiply x as it is stored, plus `shift`, so its zero point's share goes in the bias.
Product QuantizedProduct::with_table(const Operand& x, const Operand& weight, int shift,
                                     Requantize how, const Operand& dst) const {
  const int64_t outputs = how.row_stride = weight.shape()[0];
  const Operand table = recipe.temporary({{Requantize::kRows, outputs}, kInt});
  const auto row = [&](int index) { return table.at(0, index); };
  const auto floats = [&](int index) { return row(index).reinterpreted(kFloat); };
  const bool is_real = dst.dtype() == kFloat, has_bias = q_.first_parameter() == 3;
  const bool in_steps = has_bias && !(is_real && is_float(src_[2].dtype()));
  const int weight_shift = this->weight().dtype() == DType::UInt8 ? -128 : 0;
  const auto shifted = [](Value zero_point, int by) { return zero_point.cast(kInt) + by; };

  Operands inputs = in_steps ? bias_operands() : Operands();
  inputs.insert(inputs.end(),
                {how.centers ? recipe.table({0}, {}, kInt) : weight_sums(recipe, weight),
                 q_.zero_point(src_, 1), q_.zero_point(src_, 0)});
  recipe.map(
      inputs,
      [&](const Values& in) {
        Value sums = in[in.size() - 3];
        if (how.has_weight_zero)
          sums = sums -
                 shifted(in[in.size() - 2], weight_shift) * double(weight.info.size() / outputs);
        const Value share = sums * shifted(in.back(), shift);
        return !in_steps ? -share : bias(in, kInt) - share;
      },
      row(Requantize::Bias));
  const auto store_zero_point = [&](size_t operand, int by, int index) {
    recipe.map(
        {q_.zero_point(src_, operand)}, [&](const Values& in) { return shifted(in[0], by); },
        row(index));
  };
  if (how.has_padding) store_zero_point(0, shift, Requantize::Padding);
  if (how.has_weight_zero) store_zero_point(1, weight_shift, Requantize::WeightZero);
  const Product product{
      {x, weight, row(Requantize::Bias)}, dst, kInt, Program::identity(kInt), how};
  if (dst.dtype() == kInt) return product;

  q_.product_factor(recipe, src_, floats(Requantize::Multiplier));
  if (is_real) {
    has_bias && !in_steps ? recipe.copy(src_[2], floats(Requantize::Excess))
                          : recipe.fill(floats(Requantize::Excess), -0.0);
    const auto bounds =
        activation_.program(kFloat).as_clamp().value_or(std::array<double, 2>{-INFINITY, INFINITY});
    recipe.copy(recipe.table({bounds[0], bounds[1]}, {2, 1}, kFloat),
                table.slice(0, Requantize::Low, 2).reinterpreted(kFloat));
    return product;
  }
  has_bias ? recipe.map(
                 bias_operands(), [&](const Values& in) { return bias(in, kFloat); },
                 floats(Requantize::Excess))
           : recipe.fill(floats(Requantize::Excess), 0);
  const Operand zero = q_.output_zero_point(src_);
  for (const int side : {0, 1}) {
    recipe.map(
        {q_.output_scale(src_), zero},
        [&](const Values& in) {
          return q_.bounds(in[0], in[1], activation_)[side] - in[1].cast(kFloat);
        },
        floats(Requantize::Low + side));
  }
  recipe.copy(zero, row(Requantize::ZeroPoint));
  return product;
}

bool QuantizedProduct::is_symmetric() const {
  return q_.has_symmetric_weight() && weight().dtype() == DType::Int8;
}

bool QuantizedProduct::can_pack() const {
  if (!recipe.device().is_host) return is_symmetric() && q_.has_output();
  // An integer bias could overflow a sum that is to become a float.
  const bool has_steps =
      !q_.has_output() && q_.first_parameter() == 3 && !is_float(src_[2].dtype());
  return !has_steps && (is_symmetric() || q_.zero_point(src_, 1).rank() == 0);
}

Product QuantizedProduct::packed(const Operand& x, const Operand& weight, const Operand& dst,
                                 int64_t groups, bool centers) const {
  const int64_t depth = weight.shape().back();
  const Dims grouped{groups, round_up(depth, 4)};
  const bool is_signed = x.dtype() == DType::Int8;
  const int shift = is_signed == recipe.device().has_signed_bytes() ? 0 : is_signed ? 128 : -128;
  Requantize how{.has_padding = centers || weight.rank() > 2,
                 .centers = centers,
                 .has_weight_zero = !is_symmetric()};

  Operand bytes = x.split(x.rank() - 1, groups, depth);
  const Dims shape = x.shape().first(x.rank() - 1) + grouped;
  how.flips = shift > 0 && !centers;
  if (const int copy_shift = how.flips ? 0 : shift; copy_shift || !is_words_already(bytes, shape)) {
    const Operand copy = recipe.temporary({shape, DType::UInt8});
    // Spare channels are scattered, and quicker to fill along with everything else.
    if (grouped[1] != depth) {
      recipe.map(
          {q_.zero_point(src_, 0)}, [&](const Values& in) { return in[0].cast(kInt) + copy_shift; },
          copy);
    }
    recipe.map(
        {bytes.reinterpreted(DType::UInt8)},
        [&](const Values& in) { return copy_shift ? in[0] ^ 128 : in[0]; },
        copy.slice(x.rank(), 0, depth));
    bytes = copy;
  }

  Operand filters = weight.split(weight.rank() - 1, 1, depth);
  const Dims filter_shape = filters.shape().with(weight.rank(), grouped[1]);
  const int weight_flip = weight.dtype() == DType::UInt8 ? 128 : 0;
  if (weight_flip || !is_words_already(filters, filter_shape)) {
    const Operand copy = recipe.temporary({filter_shape, DType::Int8});
    if (grouped[1] != depth) recipe.fill(copy, 0);
    recipe.map(
        {filters.reinterpreted(DType::UInt8)},
        [&](const Values& in) { return in[0] ^ weight_flip; }, copy.slice(weight.rank(), 0, depth));
    filters = copy;
  }
  Product product = with_table(as_words(recipe, bytes), filters, shift, how, dst);
  product.src[1] = as_words(recipe, filters);
  return product;
}

// With few rows, summing the weight takes as long as the product, unless it is done only once.
bool QuantizedProduct::should_center() const {
  const int64_t depth = x().shape().back();
  const bool is_constant =
      weight().slot >= recipe.first_temporary() && recipe.temporary_in(weight().slot).constant;
  return recipe.device().is_host && !is_constant && is_symmetric() && q_.has_output() &&
         depth >= 128 && x().info.size() <= 3 * depth;
}

Product QuantizedProduct::windowed(const Operand& x, int weight_axis, const Dims& order,
                                   const Operand& dst) const {
  const Operand weight = q_.centered(recipe, src_, 1, kInt, weight_axis).permuted(order);
  return with_table(x, weight, 0, {}, dst);
}

}  // namespace tentacl
