// Which device a name, or "auto", stands for.
#pragma once

#include <string>
#include <vector>

#include "ops/backend.h"
#include "ops/definition.h"

namespace tentacl {

// The CPU, then the OpenCL devices if OpenCL has been started.
std::vector<Device*> all_devices();

// "cpu", "gpu", "opencl" or "opencl:N". For all but the first, OpenCL must have been started.
Device* find_device(const std::string& name);

// For a new tensor: the best GPU if it can hold the tensor, else the CPU.
Device* device_for_tensor(const TensorInfo& info);

// The best GPU that is already in use, or null.
Device* running_gpu();

// What running one or more operators on host arrays takes.
struct Workload {
  double flops = 0;
  double host_flops = 0;      // As many as would take the CPU as long.
  double bytes = 0;           // That the operators read and write.
  double crossing_bytes = 0;  // That would have to go to a GPU, or come back.
  double sequential_steps = 0;
};
bool is_faster_on(Device* gpu, const Workload& workload);

// For a call on host arrays: `gpu` if it would win with its transfers, else the CPU.
Backend& device_for_call(const Definition& definition, Device* gpu);

}  // namespace tentacl
