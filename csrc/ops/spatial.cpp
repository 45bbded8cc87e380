#include "ops/spatial.h"

namespace tentacl {
namespace {

// With this bound on each parameter, no position in a padded image overflows.
constexpr int64_t kMaxParameter = (int64_t(1) << 31) - 1;

// One integer stands for two of the same.
std::optional<Pair> as_pair(const Attr& attr) {
  if (auto* value = attr.get<int64_t>()) return Pair{*value, *value};
  auto* items = attr.get<Attr::List>();
  if (!items || items->size() != 2) return std::nullopt;
  auto *first = (*items)[0].get<int64_t>(), *second = (*items)[1].get<int64_t>();
  if (!first || !second) return std::nullopt;
  return Pair{*first, *second};
}

Pair in_range(const char* name, const Attr& attr, const Pair& pair, int64_t least) {
  for (const int64_t value : pair) {
    require(value >= least && value <= kMaxParameter, name, " is ", attr, ", but must be from ",
            least, " to ", kMaxParameter);
  }
  return pair;
}

// Before and after.
Pair padding_of(const Attr& attr, int index, const WindowAxis& axis) {
  const auto* name = attr.get<std::string>();
  if (name && *name == "valid") return {0, 0};
  if (name && *name == "same") {
    const int64_t last_start = (ceil_div(axis.input, axis.stride) - 1) * axis.stride;
    const int64_t total = std::max<int64_t>(last_start + axis.span() - axis.input, 0);
    return {total / 2, total - total / 2};
  }
  const auto* items = attr.get<Attr::List>();
  const auto pair = as_pair(items && items->size() == 2 ? (*items)[index] : attr);
  if (pair) return in_range("padding", attr, *pair, 0);
  fail(name || items ? ErrorKind::Value : ErrorKind::Type, "padding is ", attr,
       ", but must be an integer, (h, w), ((top, bottom), (left, right)), \"valid\" or \"same\"");
}

}  // namespace

Dims Layout::image_shape(const TensorInfo& x) const {
  require(x.rank() == 4, "x is ", x.shape, ", but must have the four dimensions ", name());
  return to_nhwc(x).shape;
}

std::optional<Pair> take_pair(Attrs& attrs, const char* name) {
  const auto attr = attrs.take(name);
  if (!attr) return std::nullopt;
  if (const auto pair = as_pair(*attr)) return in_range(name, *attr, *pair, 1);
  fail(attr->get<Attr::List>() ? ErrorKind::Value : ErrorKind::Type, name, " is ", *attr,
       ", but must be an integer or two");
}

std::array<WindowAxis, 2> take_window(Attrs& attrs, const Dims& image, Pair kernel,
                                      Pair default_stride, bool ceil_mode) {
  const Pair stride = take_pair(attrs, "stride").value_or(default_stride);
  const Pair dilation = take_pair(attrs, "dilation").value_or(Pair{1, 1});
  const Attr padding = attrs.take("padding").value_or(Attr{int64_t(0)});
  std::array<WindowAxis, 2> axes;
  for (int i = 0; i < 2; ++i) {
    const char* name = i == 0 ? "height" : "width";
    require(kernel[i] >= 1 && kernel[i] <= kMaxParameter, "the kernel's ", name, " is ", kernel[i],
            ", but must be from 1 to ", kMaxParameter);
    WindowAxis& axis = axes[i] = {image[1 + i], 0, kernel[i], stride[i], dilation[i], 0, 0};
    const Pair pads = padding_of(padding, i, axis);
    axis.pad_before = pads[0];
    axis.pad_after = pads[1];
    const int64_t padded = checked_add(axis.input, pads[0] + pads[1]);
    const int64_t room = padded - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
    require(room >= 0, "the kernel spans ", axis.span(), " pixels, but the padded input's ", name,
            " is only ", padded);
    axis.output = room / axis.stride + 1;
    // As in PyTorch, rounding up adds no window that starts beyond the input.
    if (ceil_mode && axis.start(axis.output - 1) >= axis.input) --axis.output;
  }
  return axes;
}

}  // namespace tentacl
