// The host side of cl/.
#pragma once

#include "opencl/scheduler.h"
#include "ops/backend.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler&, const Elementwise&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Gemm&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Conv&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Window&, Operands&);

std::vector<std::string_view> gemm_tile_names(const DeviceInfo& device);

}  // namespace tentacl::opencl
