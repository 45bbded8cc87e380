// The host side of cl/.
#pragma once

#include "opencl/scheduler.h"
#include "ops/backend.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler&, const Elementwise&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Gemm&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Conv&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Window&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Reduce&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Scan&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Normalize&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Moments&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Gather&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Scatter&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Concatenate&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Resample&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Sort&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Fourier&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Suppress&, Operands&);
std::unique_ptr<Kernel> make_kernel(Scheduler&, const Attend&, Operands&);

// See Backend::attends.
bool attends(Scheduler& scheduler, const Attend& step, Operands operands);
std::vector<std::string_view> attention_tile_names(const DeviceInfo& device);

std::unique_ptr<Kernel> make_block(Scheduler&, const LayerPair&, Operands&);

int64_t longest_fourier(const DeviceInfo& device, DType dtype);
std::vector<std::string_view> gemm_tile_names(Scheduler& scheduler);

}  // namespace tentacl::opencl
