// NVIDIA's tensor cores, which OpenCL C reaches through inline PTX.
#pragma once

#include <cstdint>

#include "opencl/api.h"

namespace tentacl::opencl {

class Scheduler;

struct TensorCores {
  // The most groups, and the most bytes of their sums, in a product whose depth is split.
  static constexpr int64_t kMaxGroups = 4096, kPartialBytes = 16 << 20;

  // What a kernel may declare, which is more than the driver reports. Zero if they cannot be used.
  int64_t local_bytes = 0;
  // Where the groups of such a product meet; see cl/gemm_tensor.cl. Launches take turns with it.
  Owned<_cl_mem> meeting;
};

// Builds cl/ptx_trial.cl and checks its results.
TensorCores try_tensor_cores(Scheduler& scheduler);

}  // namespace tentacl::opencl
