// Rough times, for choosing between algorithms. The constants are an H100's.
#pragma once

#include <algorithm>
#include <cmath>

#include "opencl/device_info.h"

namespace tentacl::opencl {

constexpr double kLaunchCost = 4e-6;

// The share of its speed that a compute unit reaches with this many items.
inline double unit_fill(double items) {
  constexpr double kItemsToHideLatency = 384;
  return std::sqrt(std::min(1.0, items / kItemsToHideLatency));
}

// One launch that does `flops` in a matrix product, and moves `floats` through memory.
inline double launch_seconds(const DeviceInfo& device, double flops, double floats) {
  // A float32 product's share of the device's peak, and of that of its tensor cores.
  constexpr double kPortableShare = 0.64, kTensorShare = 0.23;
  constexpr double kFlopsPerFloat = 90;  // At the peak, these take as long as moving one float.
  const double share = std::max(kPortableShare, kTensorShare * device.tensor_speedup);
  return kLaunchCost + std::max(flops / share, floats * kFlopsPerFloat) / device.flops;
}

}  // namespace tentacl::opencl
