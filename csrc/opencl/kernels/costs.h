// Rough times, for choosing between algorithms. The constants are an H100's.
#pragma once

#include <algorithm>

#include "opencl/device_info.h"

namespace tentacl::opencl {

constexpr double kLaunchCost = 4e-6;

// One launch that does `flops` in a matrix product, and moves `floats` through memory.
inline double launch_seconds(const DeviceInfo& device, double flops, double floats) {
  // A product's share of the device's peak, without tensor cores, and the arithmetic at that peak
  // that takes as long as moving one float.
  constexpr double kProductShare = 0.64, kFlopsPerFloat = 90;
  return kLaunchCost + std::max(flops / kProductShare, floats * kFlopsPerFloat) / device.flops;
}

}  // namespace tentacl::opencl
