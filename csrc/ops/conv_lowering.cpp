#include "ops/conv_lowering.h"

#include <numeric>
#include <utility>

namespace tentacl {
namespace {

// A 1x1 convolution is a matrix product over the pixels that it samples, if one stride walks them.
bool add_as_gemm(Recipe& recipe, const Conv& conv, Product product) {
  if (conv.groups != 1 || !conv.y.is_pointwise() || !conv.x.is_pointwise()) return false;
  Operand &x = product.src[0], &weight = product.src[1];
  x = x.slice(1, 0, conv.y.output, conv.y.stride).slice(2, 0, conv.x.output, conv.x.stride);
  for (TensorInfo* image : {&x.info, &product.dst.info}) {
    const Dims& shape = image->shape;
    const auto pixels = image->reshaped({shape[0], shape[1] * shape[2], shape[3]});
    if (!pixels) return false;
    *image = *pixels;
  }
  weight = weight.at(1, 0).at(1, 0).transposed();
  add_gemm(recipe, std::move(product));
  return true;
}

bool is_depthwise(int64_t groups, const Operand& x, const Operand& dst) {
  return groups == x.shape()[3] && (groups > 1 || dst.shape()[3] == 1);
}

// Repeats each channel, so that the kernel finds one input channel per output channel.
void add_depthwise(Recipe& recipe, const Axes& axes, Product product) {
  const Operand x = product.src[0];
  const int64_t channels = x.shape()[3], outputs = product.dst.shape()[3];
  if (outputs != channels) {
    product.src[0] = recipe.temporary(
        TensorInfo(x.shape().with(3, outputs), x.dtype()).packed(x.info.memory_order()));
    recipe.copy(x.with_axis(4), product.src[0].split(3, channels, outputs / channels));
  }
  add_apart(recipe, product, [&](const Product& sums) {
    sums.add(recipe,
             Window{axes[0], axes[1], Window::Depthwise, false, sums.activation, sums.requantize});
  });
}

void add_dense(Recipe& recipe, const Axes& axes, int64_t groups, const Product& product) {
  const Conv conv{axes[0], axes[1], groups, product.step()};
  if (!add_as_gemm(recipe, conv, product)) product.add(recipe, conv);
}

// The taps along the depth become more channels, and the output's depth more images. Each image of
// the batch is done in turn, so the copy is as large as one image times the kernel's depth.
void lower_volume(Recipe& recipe, const Axes& axes, int64_t groups, const Product& whole) {
  const WindowAxis& z = axes[0];
  const Operand &x = whole.src[0], &weight = whole.src[1];
  const int64_t inputs = weight.shape()[4];
  const Dims plane{x.shape()[2], x.shape()[3]};
  const bool planar = x.strides()[4] > x.strides()[3];
  // (depth, height, width, groups, inputs, taps) if planar, else with the taps before the inputs.
  const int taps_axis = planar ? 5 : 4;
  Dims shape = Dims{z.output} + plane + Dims{groups, inputs};
  shape.insert(taps_axis, z.kernel);
  const Operand stacked = recipe.temporary(
      TensorInfo(shape, whole.dtype).packed(planar ? Dims{0, 3, 4, 5, 1, 2} : Dims::range(6)));
  Product product = whole;
  product.src[0] = recipe.reshape(stacked, shape.first(3) + Dims{groups * inputs * z.kernel});
  const Operand filters = weight.moved(1, taps_axis - 1);
  const Operand merged =
      recipe.temporary(TensorInfo(filters.shape(), whole.dtype)
                           .packed(planar ? Dims{0, 3, 4, 1, 2} : Dims::range(5)));
  recipe.copy(filters, merged);
  product.src[1] = recipe.reshape(merged, filters.shape().first(3) + Dims{inputs * z.kernel});
  for (int64_t image = 0; image < x.shape()[0]; ++image) {
    for (int64_t tap = 0; tap < z.kernel; ++tap) {
      const int64_t start = z.start(0) + tap * z.dilation;
      const auto outputs_before = [&](int64_t edge) {
        return std::min(ceil_div(std::max<int64_t>(edge - start, 0), z.stride), z.output);
      };
      const int64_t low = outputs_before(0), high = outputs_before(z.input);
      const Operand target = stacked.at(taps_axis, tap);
      recipe.fill(target.slice(0, 0, low), 0);
      recipe.copy(x.at(0, image)
                      .slice(0, start + low * z.stride, high - low, z.stride)
                      .split(3, groups, inputs),
                  target.slice(0, low, high - low));
      recipe.fill(target.slice(0, high, z.output - high), 0);
    }
    product.dst = whole.dst.at(0, image);
    lower_convolution(recipe, {axes[1], axes[2]}, groups, product);
  }
}

// Narrows a transposed convolution to the outputs at `phase` of the stride along one axis. These
// meet evenly spaced taps, last first, in an ordinary convolution. Nothing if they meet none.
std::optional<WindowAxis> select_phase(const WindowAxis& axis, int index, int64_t phase,
                                       Product& product) {
  const int64_t outputs = ceil_div(axis.output - phase, axis.stride),
                common = std::gcd(axis.stride, axis.dilation);
  product.dst = product.dst.slice(index, phase, outputs, axis.stride);
  int64_t last = axis.kernel - 1;
  while (last >= 0 && (phase + axis.pad_before - last * axis.dilation) % axis.stride != 0) --last;
  const int64_t start = (phase + axis.pad_before - last * axis.dilation) / axis.stride,
                skipped = std::max<int64_t>(start, 0);
  if (last < 0 || skipped >= axis.input) return std::nullopt;
  const int64_t step = axis.stride / common;
  WindowAxis result{axis.input - skipped, outputs, last / step + 1, 1, axis.dilation / common,
                    skipped - start,      0};
  result.pad_after = std::max<int64_t>(result.start(outputs - 1) + result.span() - result.input, 0);
  product.src[0] = product.src[0].slice(index, skipped, result.input);
  product.src[1] = product.src[1].slice(index, last, result.kernel, -step);
  return result;
}

}  // namespace

void lower_convolution(Recipe& recipe, const Axes& axes, int64_t groups, Product product) {
  if (axes.size() == 3) return lower_volume(recipe, axes, groups, product);
  if (axes.size() == 1) {
    for (Operand* operand : {&product.src[0], &product.src[1], &product.dst})
      *operand = operand->with_axis(1);
    return lower_convolution(recipe, {{1, 1, 1, 1, 1, 0, 0}, axes[0]}, groups, product);
  }
  if (is_depthwise(groups, product.src[0], product.dst))
    return add_depthwise(recipe, axes, product);
  add_dense(recipe, axes, groups, product);
}

void lower_transposed_convolution(Recipe& recipe, const Axes& axes, int64_t groups,
                                  const Product& whole) {
  Product cast = whole;  // Once, not once per phase.
  for (Operand& operand : cast.src) operand = recipe.as(operand, whole.dtype);
  for (int64_t row = 0; row < std::min(axes[0].stride, axes[0].output); ++row) {
    for (int64_t column = 0; column < std::min(axes[1].stride, axes[1].output); ++column) {
      Product product = cast;
      const auto y = select_phase(axes[0], 1, row, product),
                 x = select_phase(axes[1], 2, column, product);
      if (y && x) {
        lower_convolution(recipe, {*y, *x}, groups, product);
      } else {
        add_bias_alone(recipe, product, 3);
      }
    }
  }
}

bool lower_byte_convolution(const QuantizedProduct& quantized, const Axes& axes, int64_t groups,
                            const Operand& x, const Dims& weight_order, const Operand& dst) {
  if (is_depthwise(groups, x, dst)) {
    if (size_of(dst.dtype()) > 1) return false;
    add_depthwise(quantized.recipe, axes,
                  quantized.windowed(x, weight_order[0], weight_order, dst));
    return true;
  }
  if (!quantized.can_pack()) return false;
  add_dense(quantized.recipe, axes, groups,
            quantized.packed(x, quantized.weight().permuted(weight_order), dst, groups));
  return true;
}

}  // namespace tentacl
