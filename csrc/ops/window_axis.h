#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.h"

namespace tentacl {

// How a window slides along one spatial axis.
struct WindowAxis {
  int64_t input, output, kernel, stride, dilation, pad_before, pad_after;

  // From the first tap to the last, inclusive.
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  // Where in the input the window of output `index` begins; negative in the padding.
  int64_t start(int64_t index) const { return index * stride - pad_before; }
  bool is_pointwise() const { return kernel == 1 && pad_before == 0 && pad_after == 0; }

  // How many taps of that window fall in the input, or in it and its padding.
  int64_t counted_taps(int64_t index, bool count_padding) const {
    const int64_t low = count_padding ? -pad_before : 0,
                  high = input + (count_padding ? pad_after : 0);
    const auto taps_before = [&](int64_t position) {
      return ceil_div(std::clamp<int64_t>(position - start(index), 0, span()), dilation);
    };
    return taps_before(high) - taps_before(low);
  }
};

}  // namespace tentacl
