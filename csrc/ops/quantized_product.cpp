#include "ops/quantized_product.h"

#include "ops/movement.h"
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

// In steps of the product. A float bias is rounded to those.
std::optional<Operand> QuantizedProduct::bias(DType dtype) const {
  if (q_.first_parameter() < 3) return std::nullopt;
  if (!is_float(src_[2].dtype())) return recipe.as(src_[2], dtype);
  return recipe.map({src_[2], q_.scale(src_, 0), q_.scale(src_, 1)}, [&](const Values& in) {
    return rounded(in[0].cast(kFloat) / (in[1].cast(kFloat) * in[2].cast(kFloat))).cast(dtype);
  });
}

void QuantizedProduct::lower_widened(const ProductRules& rules, const Operand& dst) const {
  const bool narrow =
      size_of(x().dtype()) == 1 && size_of(weight().dtype()) == 1 && rules.terms < 1 << 15;
  const DType sum = narrow ? kInt : DType::Int64;
  const Operand sums = recipe.temporary({dst.shape(), sum});
  Product product = Product::plain(
      {q_.centered(recipe, src_, 0, sum), q_.centered(recipe, src_, 1, sum, rules.weight_axis)},
      sums, sum);
  // A float32 result takes a float bias as it is.
  const bool real_bias = !q_.has_output() && q_.first_parameter() == 3 && is_float(src_[2].dtype());
  if (const auto steps = real_bias ? std::nullopt : bias(sum)) product.src.push_back(*steps);
  x().info.size() == 0 ? add_bias_alone(recipe, product, rules.bias_axis)
                       : rules.lower(recipe, product);
  Operands inputs{sums, q_.product_factor(recipe, src_).along(rules.bias_axis, dst.rank())};
  if (real_bias) inputs.push_back(src_[2].along(rules.bias_axis, dst.rank()));
  q_.write(
      recipe, src_, inputs,
      [&](const Values& in) {
        const Value scaled = in[0].cast(kFloat) * in[1];
        return real_bias ? scaled + in[2].cast(kFloat) : scaled;
      },
      activation_, dst);
}

// Kernels multiply x as it is stored, plus `shift`, so its zero point's share goes in the bias.
Product QuantizedProduct::with_table(const Operand& x, const Operand& weight, const Operand& sums,
                                     int shift, const Operand& dst) const {
  const int64_t outputs = sums.shape()[0];
  const Operand table = recipe.temporary({{Requantize::kRows, outputs}, kInt});
  const Operand x_zero = q_.zero_point(src_, 0), zero = q_.output_zero_point(src_);
  Operands inputs{sums, x_zero};
  if (const auto steps = bias(kInt)) inputs.push_back(*steps);
  recipe.map(
      inputs,
      [&](const Values& in) {
        const Value share = in[0] * (in[1].cast(kInt) + shift);
        return in.size() > 2 ? in[2] - share : -share;
      },
      table.at(0, Requantize::Bias));
  const auto floats = [&](int row) { return table.at(0, row).reinterpreted(kFloat); };
  recipe.copy(q_.product_factor(recipe, src_), floats(Requantize::Multiplier));
  for (const int side : {0, 1}) {
    recipe.map(
        {q_.output_scale(src_), zero},
        [&](const Values& in) {
          return q_.bounds(in[0], in[1], activation_)[side] - in[1].cast(kFloat);
        },
        floats(Requantize::Low + side));
  }
  recipe.copy(zero, table.at(0, Requantize::ZeroPoint));
  recipe.copy(x_zero, table.at(0, Requantize::Padding));
  return {
      {x, weight, table.at(0, Requantize::Bias)}, dst, kInt, Program::identity(kInt), {outputs}};
}

Product QuantizedProduct::packed(const Operand& x, const Operand& weight, const Operand& dst,
                                 int64_t groups, const Dims& before, const Dims& padded) const {
  const int64_t depth = weight.shape().back();
  const Dims grouped{groups, round_up(depth, 4)};
  const int shift = x.dtype() == DType::Int8 ? 128 : 0;

  Operand bytes = x.split(x.rank() - 1, groups, depth);
  const Dims shape = padded.first(x.rank() - 1) + grouped;
  if (shift != 0 || !is_words_already(bytes, shape)) {
    const Operand copy = recipe.temporary({shape, DType::UInt8});
    const Dims corner = before + Dims{0};
    const auto zero_point = [&](const Operand& border) {
      recipe.map(
          {q_.zero_point(src_, 0)}, [&](const Values& in) { return in[0].cast(kInt) + shift; },
          border);
    };
    // Spare channels are scattered, and quicker to fill along with everything else.
    grouped[1] != depth ? zero_point(copy)
                        : for_each_border(copy, corner, bytes.shape(), zero_point);
    recipe.map(
        {bytes.reinterpreted(DType::UInt8)}, [&](const Values& in) { return in[0] ^ shift; },
        window_of(copy, corner, bytes.shape()));
    bytes = copy;
  }

  Operand filters = weight.split(weight.rank() - 1, 1, depth);
  const Dims filter_shape = filters.shape().with(weight.rank(), grouped[1]);
  if (!is_words_already(filters, filter_shape)) {
    const Operand copy = recipe.temporary({filter_shape, DType::Int8});
    if (grouped[1] != depth) recipe.fill(copy, 0);
    recipe.copy(filters, copy.slice(weight.rank(), 0, depth));
    filters = copy;
  }
  return with_table(as_words(recipe, bytes), as_words(recipe, filters),
                    weight_sums(recipe, filters), shift, dst);
}

Product QuantizedProduct::windowed(const Operand& x, int weight_axis, const Dims& order,
                                   const Operand& dst) const {
  const Operand weight = q_.centered(recipe, src_, 1, kInt, weight_axis).permuted(order);
  return with_table(x, weight, weight_sums(recipe, weight), 0, dst);
}

}  // namespace tentacl
