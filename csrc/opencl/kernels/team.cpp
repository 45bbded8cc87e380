#include "opencl/kernels/team.h"

#include <algorithm>
#include <bit>

#include "ops/primitives.h"

namespace tentacl::opencl {

int64_t team_size(int64_t length, int64_t per_member, int64_t limit) {
  return std::clamp<int64_t>(std::bit_floor(uint64_t(length / per_member)), 1, limit);
}

Teams Teams::across(const DeviceInfo& device, int64_t lines, int64_t length, int64_t limit) {
  constexpr int64_t kItemsPerUnit = 2048;
  const int64_t wanted = std::max(ceil_div(length, Reduce::kLongestRun),
                                  ceil_div(kItemsPerUnit * device.compute_units, lines));
  const int64_t size = team_size(
      length, 8, std::min({int64_t(std::bit_ceil(uint64_t(wanted))), Reduce::kTeamAcross, limit}));
  return {size, limit / size};
}

}  // namespace tentacl::opencl
