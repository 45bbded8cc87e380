// The host side of cl/team.cl.
#pragma once

#include "core/arithmetic.h"
#include "opencl/device_info.h"

namespace tentacl::opencl {

// The items that share a line of this length: a power of two.
int64_t team_size(int64_t length, int64_t per_member, int64_t limit);

// How the items of a group are dealt to lines.
struct Teams {
  int64_t size, spacing = 1;

  // For lines that lie side by side: no larger than keeps sums short and the device busy.
  static Teams across(const DeviceInfo& device, int64_t lines, int64_t length, int64_t limit);
  int64_t items(int64_t lines) const { return round_up(lines, spacing) * size; }
};

}  // namespace tentacl::opencl
