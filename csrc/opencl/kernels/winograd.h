#pragma once

#include "opencl/scheduler.h"
#include "ops/backend.h"

namespace tentacl::opencl {

// The rest are only for convolutions that this accepts.
bool can_run_winograd(const DeviceInfo& device, const Conv& conv, const Operands& operands);
bool winograd_is_faster(const DeviceInfo& device, const Operands& operands);
std::unique_ptr<Kernel> make_winograd(Scheduler& scheduler, const Conv& conv,
                                      const Operands& operands);

}  // namespace tentacl::opencl
