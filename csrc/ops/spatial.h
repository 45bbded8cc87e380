// The parameters that convolutions and pooling share.
#pragma once

#include <vector>

#include "ops/attrs.h"
#include "ops/operand.h"
#include "ops/window_axis.h"

namespace tentacl {

// The `layout` parameter, for any number of spatial axes. Inside, channels are the last axis,
// whatever the order in memory.
class Layout {
 public:
  explicit Layout(Attrs& attrs);

  const char* name() const { return channels_first ? "NCHW" : "NHWC"; }
  int channel_axis(int rank = 4) const { return channels_first && rank > 1 ? 1 : rank - 1; }
  TensorInfo to_nhwc(const TensorInfo& info) const {
    return info.moved(channel_axis(info.rank()), info.rank() - 1);
  }
  Operand to_nhwc(const Operand& operand) const { return operand.view(to_nhwc(operand.info)); }
  // The shape in this layout of one with channels last.
  Dims shape(const Dims& nhwc) const;
  // The channels-last shape of an operand that must have this many spatial axes.
  Dims image_shape(const TensorInfo& x, int spatial = 2) const;

  const bool channels_first;
};

// A number of at least `least` for each spatial axis, or one for all.
std::optional<Dims> take_sizes(Attrs& attrs, const char* name, int count, int64_t least = 1);

// Takes `stride`, `dilation` and `padding` for a channels-last image, leaving the outputs unset.
std::vector<WindowAxis> take_geometry(Attrs& attrs, const Dims& image, const Dims& kernel,
                                      const Dims& default_stride, bool transposed);

// The same, and slides the kernel over the image.
std::vector<WindowAxis> take_window(Attrs& attrs, const Dims& image, const Dims& kernel,
                                    const Dims& default_stride, bool ceil_mode = false);

// (batch, outputs..., channels)
Dims output_shape(int64_t batch, const std::vector<WindowAxis>& axes, int64_t channels);

}  // namespace tentacl
