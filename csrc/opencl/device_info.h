#pragma once

#include <string>
#include <vector>

#include "core/dtype.h"
#include "opencl/api.h"
#include "ops/variants.h"

namespace tentacl::opencl {

struct DeviceInfo {
  _cl_platform_id* platform;
  _cl_device_id* device;
  std::string name;
  std::string kind;      // "gpu", "cpu" or "other".
  std::string identity;  // All that a compiled program depends on, besides its source.
  int64_t compute_units, max_group_size, local_bytes, memory_bytes, max_allocation, parameter_bytes;
  double flops;  // A rough float32 peak.
  // TF32's peak on tensor cores, over `flops`. Zero if they are not to be used.
  double tensor_speedup = 0;
  bool shares_memory;   // With the host.
  bool has_fast_local;  // On Mali and on CPUs, local memory is ordinary memory.
  bool has_float64, has_int64, takes_nvidia_options;

  bool supports(DType dtype) const {
    if (dtype == DType::Float64 || dtype == DType::Complex128)
      return has_float64 && !is_forced("device.no_float64");
    return size_of(dtype) < 8 || has_int64;
  }
};

// The usable devices of every platform, best first: GPUs, and the fastest of each kind.
std::vector<DeviceInfo> find_devices();

}  // namespace tentacl::opencl
