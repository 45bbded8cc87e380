// The parameters that convolutions and pooling share.
#pragma once

#include <array>

#include "core/tensor_info.h"
#include "ops/attrs.h"
#include "ops/operand.h"
#include "ops/window_axis.h"

namespace tentacl {

using Pair = std::array<int64_t, 2>;  // (height, width)

// The `layout` parameter. Inside, all axes are in NHWC order, whatever their order in memory.
class Layout {
 public:
  explicit Layout(Attrs& attrs) : channels_first(attrs.choice("layout", {"NHWC", "NCHW"})) {}

  const char* name() const { return channels_first ? "NCHW" : "NHWC"; }
  int channel_axis() const { return channels_first ? 1 : 3; }
  TensorInfo to_nhwc(const TensorInfo& info) const {
    return channels_first ? info.permuted({0, 2, 3, 1}) : info;
  }
  Operand to_nhwc(const Operand& operand) const { return operand.view(to_nhwc(operand.info)); }
  Dims shape(int64_t n, int64_t h, int64_t w, int64_t c) const {
    return channels_first ? Dims{n, c, h, w} : Dims{n, h, w, c};
  }
  // The NHWC shape of an operand that must have four axes.
  Dims image_shape(const TensorInfo& x) const;

  const bool channels_first;
};

// A positive number, or two.
std::optional<Pair> take_pair(Attrs& attrs, const char* name);

// Takes `stride`, `dilation` and `padding`, and slides the kernel over an NHWC shape.
std::array<WindowAxis, 2> take_window(Attrs& attrs, const Dims& image, Pair kernel,
                                      Pair default_stride, bool ceil_mode = false);

}  // namespace tentacl
