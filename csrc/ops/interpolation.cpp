#include <cmath>

#include "ops/definition.h"
#include "ops/promotion.h"
#include "ops/spatial.h"

namespace tentacl {
namespace {

// Where the outputs of one axis fall in the input.
struct Sampling {
  enum Convention { Corners, HalfPixel, Asymmetric };
  int64_t input, output;
  double ratio;  // Input pixels per output pixel.
  Convention convention;

  // In float32, as PyTorch and LiteRT do, so that a position on a boundary falls on the same side.
  int64_t nearest(int64_t i) const {
    const float position = (i + (convention == HalfPixel ? 0.5f : 0)) * float(ratio);
    return std::min<int64_t>(convention == Corners ? std::round(position) : position, input - 1);
  }

  // The positions and the weights for Resample. With `one`, the weights are integers that sum to
  // it.
  std::array<Operand, 2> linear(Recipe& recipe, DType dtype, double one) const {
    std::vector<double> positions(2 * output), weights(2 * output);
    for (int64_t i = 0; i < output; ++i) {
      const double exact = convention == HalfPixel ? (i + 0.5) * ratio - 0.5 : i * ratio;
      const double position = std::clamp<double>(exact, 0, input - 1),
                   fraction = position - std::floor(position);
      positions[i] = std::floor(position);
      positions[output + i] = std::ceil(position);
      weights[output + i] = one == 1 ? fraction : std::round(fraction * one);
      weights[i] = one - weights[output + i];
    }
    return {recipe.table(positions, {2, output}, DType::Int32),
            recipe.table(weights, {2, output}, dtype)};
  }
};
using Samplings = std::array<Sampling, 2>;

void add_nearest(Recipe& recipe, const Samplings& axes, const Operand& x, const Operand& dst) {
  const DType dtype = x.info.extent().size() <= INT32_MAX ? DType::Int32 : DType::Int64;
  Operands offsets;
  for (const int i : {0, 1}) {
    std::vector<double> table;
    for (int64_t n = 0; n < axes[i].output; ++n)
      table.push_back(axes[i].nearest(n) * x.strides()[1 + i]);
    offsets.push_back(recipe.table(table, {axes[i].output}, dtype).along(1 + i, 4));
  }
  const Operand pixels = recipe.map(offsets, [](const Values& in) { return in[0] + in[1]; });
  recipe.add(
      Gather{0, 1},
      {x.slice(1, 0, 1).slice(2, 0, 1).broadcast_to(dst.shape()), pixels.broadcast_to(dst.shape())},
      dst);
}

void add_bilinear(Recipe& recipe, const Samplings& axes, const Operand& x, const Operand& dst,
                  DType dtype, double one = 1) {
  const auto rows = axes[0].linear(recipe, dtype, one),
             columns = axes[1].linear(recipe, dtype, one);
  const Operand result = dst.dtype() == dtype ? dst : recipe.temporary(dst.info.packed_as(dtype));
  recipe.add(Resample{}, {recipe.as(x, dtype), rows[0], rows[1], columns[0], columns[1]}, result);
  if (result.slot != dst.slot) recipe.copy(result, dst);
}

void add_quantized(Recipe& recipe, const Quantization& q, const Samplings& axes, bool linear,
                   const Layout& layout, const Operands& src, const Operand& dst) {
  const bool bytes = size_of(src[0].dtype()) == 1;
  const double one = bytes ? 1 << 11 : 1 << 20;
  const DType dtype = !linear ? src[0].dtype() : bytes ? DType::Int32 : DType::Int64;
  const Operand values = recipe.temporary(dst.info.packed_as(dtype));
  if (!linear) {
    add_nearest(recipe, axes, layout.to_nhwc(src[0]), values);
    return q.write_values(recipe, src, 0, values, dst);
  }
  add_bilinear(recipe, axes, layout.to_nhwc(q.centered(recipe, src, 0, dtype)), values, dtype, one);
  const Operand factor = recipe.map({q.factor(recipe, src, 0)}, [&](const Values& in) {
    return in[0].cast(DType::Float32) / (one * one);
  });
  q.write_scaled(recipe, src, values, factor, dst);
}

void define_interpolate(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const Layout layout(attrs);
  const Dims x = layout.image_shape(op.src[0]);
  require(x[1] > 0 && x[2] > 0 && std::max(x[1], x[2]) <= INT32_MAX, "x is ", op.src[0].shape,
          ", but its height and width must be from 1 to ", INT32_MAX);
  const int mode = attrs.choice("mode", {"nearest", "nearest-exact", "bilinear"});
  const bool linear = mode == 2, corners = attrs.flag("align_corners", false);
  const bool half_pixel = attrs.flag("half_pixel", mode != 0 && !corners);
  require(!corners || !half_pixel, "align_corners and half_pixel exclude each other");
  const auto size = take_sizes(attrs, "size", 2);
  const auto factors = attrs.reals("scale_factor");
  require(size.has_value() != factors.has_value(), "give either size or scale_factor");
  require(size || factors->size() == 1 || factors->size() == 2,
          "scale_factor must be one number or two");
  Samplings axes;
  for (const int i : {0, 1}) {
    const double factor = size ? 0 : i == 0 ? factors->front() : factors->back();
    const double output = size ? (*size)[i] : std::floor(x[1 + i] * factor);
    require(output >= 1 && output <= INT32_MAX, "scale_factor ", factor, " gives a size of ",
            output);
    const double ratio = corners ? (x[1 + i] - 1) / std::max(output - 1, 1.0)
                         : size  ? x[1 + i] / output
                                 : 1 / factor;
    axes[i] = {x[1 + i], int64_t(output), ratio,
               corners      ? Sampling::Corners
               : half_pixel ? Sampling::HalfPixel
                            : Sampling::Asymmetric};
  }
  const auto q = op.quantization;
  if (q) q->expect_per_tensor(1);
  const DType dtype = q ? q->result_dtype() : linear ? to_float(op.src[0].dtype) : op.src[0].dtype;
  op.dst = {{layout.shape({x[0], axes[0].output, axes[1].output, x[3]}), dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    const Operand image = layout.to_nhwc(src[0]), result = layout.to_nhwc(dst[0]);
    if (result.info.size() == 0) return;
    if (q) return add_quantized(recipe, *q, axes, linear, layout, src, result);
    linear ? add_bilinear(recipe, axes, image, result, arithmetic_dtype(dtype))
           : add_nearest(recipe, axes, image, result);
  };
}

constexpr OperatorRow kOperators[] = {{"interpolate", define_interpolate, OperatorRow::kQTensors}};

}  // namespace

std::span<const OperatorRow> interpolation_operators() { return kOperators; }

}  // namespace tentacl
