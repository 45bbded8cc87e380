#include "runtime/devices.h"

#include <algorithm>
#include <cmath>

#include "core/thread_pool.h"
#include "cpu/backend.h"
#include "opencl/backend.h"

namespace tentacl {

std::vector<Device*> all_devices() {
  std::vector<Device*> devices{&cpu::backend()};
  for (Device* device : opencl::backends()) devices.push_back(device);
  return devices;
}

Device* find_device(const std::string& name) {
  std::vector<std::string> known;
  for (Device* device : all_devices()) {
    if (device->id == name) return device;
    if (!device->is_host && (name == "opencl" || name == device->kind)) return device;
    known.push_back(text(device->id, " (", device->name, ")"));
  }
  fail(ErrorKind::Device, "there is no device \"", name,
       "\": ", known.size() == 1 ? opencl::absence() : "there are " + join(known));
}

Device* device_for_tensor(const TensorInfo& info) {
  for (Backend* device : opencl::backends()) {
    if (opencl::is_usable() && device->kind == "gpu" && device->can_hold(info)) return device;
  }
  return &cpu::backend();
}

Device* running_gpu() {
  for (Backend* device : opencl::backends()) {
    if (device->kind == "gpu" && opencl::is_running(*device)) return device;
  }
  return nullptr;
}

bool is_faster_on(Device* gpu, const Workload& workload) {
  const Speed here = cpu::backend().speed(), there = backend_of(gpu).speed();
  const double shared_seconds =
      workload.host_flops / here.flops + workload.bytes / here.bytes_per_second;
  // Threads meet after each step, so a short one gains only with the root of its length.
  constexpr double kSecondsOfASerialStep = 15e-6;
  const double serial_seconds = shared_seconds * thread_count();
  const double host_seconds =
      std::clamp(std::sqrt(serial_seconds * workload.sequential_steps * kSecondsOfASerialStep),
                 shared_seconds, serial_seconds);
  // Large and small GPUs alike do about this many of Speed's flops in the time of a byte.
  constexpr double kStepsPerRoundTrip = 5.5, kFlopsPerByte = 12;
  // One thread copies a little sooner than several, which have to wake.
  constexpr double kBytesPerSecondAlone = 12e9, kWakingSeconds = 200e-6;
  const double crossing_seconds =
      std::min(workload.crossing_bytes / kBytesPerSecondAlone,
               kWakingSeconds + workload.crossing_bytes / there.bytes_per_second);
  const double gpu_seconds =
      there.latency_seconds * (1 + workload.sequential_steps / kStepsPerRoundTrip) +
      std::max(workload.flops, workload.bytes * kFlopsPerByte) / there.flops + crossing_seconds;
  return gpu_seconds < host_seconds;
}

Backend& device_for_call(const Definition& definition, Device* gpu) {
  Backend& host = cpu::backend();
  if (!gpu || definition.host_only) return host;
  double bytes = 0;
  for (const auto* infos : {&definition.src, &definition.dst}) {
    for (const TensorInfo& info : *infos) {
      // Most GPUs that have 64-bit types are dozens of times slower with them.
      if (size_of(info.dtype) == 8 || !backend_of(gpu).can_hold(info)) return host;
      bytes += info.unbroadcast().bytes();
    }
  }
  const Workload workload{definition.flops, definition.flops / definition.host_speedup, bytes,
                          bytes, double(definition.sequential_steps)};
  return is_faster_on(gpu, workload) ? backend_of(gpu) : host;
}

}  // namespace tentacl
