#include "ops/spatial.h"

namespace tentacl {
namespace {

// With this bound on each parameter, no position in a padded image overflows.
constexpr int64_t kMaxParameter = (int64_t(1) << 31) - 1;

// One integer stands for `count` of the same.
std::optional<Dims> as_sizes(const Attr& attr, int count) {
  if (auto* value = attr.get<int64_t>()) return Dims::filled(count, *value);
  auto* items = attr.get<Attr::List>();
  if (!items || items->size() != size_t(count)) return std::nullopt;
  Dims sizes;
  for (const Attr& item : *items) {
    if (!item.get<int64_t>()) return std::nullopt;
    sizes.push_back(*item.get<int64_t>());
  }
  return sizes;
}

Dims in_range(const char* name, const Attr& attr, const Dims& sizes, int64_t least) {
  for (const int64_t value : sizes) {
    require(value >= least && value <= kMaxParameter, name, " is ", attr, ", but must be from ",
            least, " to ", kMaxParameter);
  }
  return sizes;
}

// Before and after.
Dims padding_of(const Attr& attr, int index, int count, const WindowAxis& axis, bool transposed) {
  const auto* name = attr.get<std::string>();
  if (name && *name == "valid") return {0, 0};
  if (name && *name == "same") {
    const int64_t last_start = (ceil_div(axis.input, axis.stride) - 1) * axis.stride;
    const int64_t total =
        std::max<int64_t>(axis.span() + (transposed ? -axis.stride : last_start - axis.input), 0);
    return {total / 2, total - total / 2};
  }
  const auto* items = attr.get<Attr::List>();
  const auto pair = !items                           ? as_sizes(attr, 2)
                    : items->size() == size_t(count) ? as_sizes((*items)[index], 2)
                                                     : std::nullopt;
  if (pair) return in_range("padding", attr, *pair, 0);
  fail(name || items ? ErrorKind::Value : ErrorKind::Type, "padding is ", attr,
       ", but must be an integer, one integer or (before, after) pair for each of the ", count,
       " spatial axes, \"valid\" or \"same\"");
}

const char* axis_name(int index, int count) {
  constexpr const char* kNames[] = {"depth", "height", "width"};
  return kNames[3 - count + index];
}

}  // namespace

Layout::Layout(Attrs& attrs)
    : channels_first(attrs.choice("layout", {"NHWC", "NCHW", "NWC", "NCW", "NDHWC", "NCDHW"}) % 2) {
}

Dims Layout::shape(const Dims& nhwc) const {
  return TensorInfo(nhwc, nhwc, DType::Bool)
      .moved(nhwc.size() - 1, channel_axis(nhwc.size()))
      .shape;
}

Dims Layout::image_shape(const TensorInfo& x, int spatial) const {
  const std::string axes = std::string("DHW").substr(3 - spatial);
  require(x.rank() == spatial + 2, "x is ", x.shape, ", but must have the ", spatial + 2,
          " dimensions ", channels_first ? "NC" + axes : "N" + axes + "C");
  return to_nhwc(x).shape;
}

std::optional<Dims> take_sizes(Attrs& attrs, const char* name, int count, int64_t least) {
  const auto attr = attrs.take(name);
  if (!attr) return std::nullopt;
  if (const auto sizes = as_sizes(*attr, count)) return in_range(name, *attr, *sizes, least);
  fail(attr->get<Attr::List>() ? ErrorKind::Value : ErrorKind::Type, name, " is ", *attr,
       ", but must be an integer, or one for each of the ", count, " spatial axes");
}

std::vector<WindowAxis> take_geometry(Attrs& attrs, const Dims& image, const Dims& kernel,
                                      const Dims& default_stride, bool transposed) {
  const int count = kernel.size();
  const Dims stride = take_sizes(attrs, "stride", count).value_or(default_stride);
  const Dims dilation = take_sizes(attrs, "dilation", count).value_or(Dims::filled(count, 1));
  const Attr padding = attrs.take("padding").value_or(Attr{int64_t(0)});
  std::vector<WindowAxis> axes;
  for (int i = 0; i < count; ++i) {
    require(kernel[i] >= 1 && kernel[i] <= kMaxParameter, "the kernel's ", axis_name(i, count),
            " is ", kernel[i], ", but must be from 1 to ", kMaxParameter);
    WindowAxis axis{image[1 + i], 0, kernel[i], stride[i], dilation[i], 0, 0};
    const Dims pads = padding_of(padding, i, count, axis, transposed);
    axis.pad_before = pads[0];
    axis.pad_after = pads[1];
    if (transposed && padding.get<std::string>() && *padding.get<std::string>() == "same") {
      axis.pad_after += std::min<int64_t>(axis.span() - axis.stride, 0);  // Always input * stride.
    }
    axes.push_back(axis);
  }
  return axes;
}

std::vector<WindowAxis> take_window(Attrs& attrs, const Dims& image, const Dims& kernel,
                                    const Dims& default_stride, bool ceil_mode) {
  std::vector<WindowAxis> axes = take_geometry(attrs, image, kernel, default_stride, false);
  for (WindowAxis& axis : axes) {
    const int64_t padded = checked_add(axis.input, axis.pad_before + axis.pad_after);
    const int64_t room = padded - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
    require(room >= 0, "the kernel spans ", axis.span(), " pixels, but the padded input's ",
            axis_name(&axis - axes.data(), axes.size()), " is only ", padded);
    axis.output = room / axis.stride + 1;
    // As in PyTorch, rounding up adds no window that starts beyond the input.
    if (ceil_mode && axis.start(axis.output - 1) >= axis.input) --axis.output;
  }
  return axes;
}

Dims output_shape(int64_t batch, const std::vector<WindowAxis>& axes, int64_t channels) {
  Dims shape{batch};
  for (const WindowAxis& axis : axes) shape.push_back(axis.output);
  return shape + Dims{channels};
}

}  // namespace tentacl
