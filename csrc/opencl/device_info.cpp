#include "opencl/device_info.h"

#include <algorithm>
#include <tuple>

#include "core/environment.h"
#include "core/error.h"

namespace tentacl::opencl {
namespace {

// OpenCL does not say how wide a compute unit is. These are typical for each PCI vendor.
int lanes_per_unit(uint32_t vendor) {
  constexpr uint32_t kNvidia = 0x10de, kAmd = 0x1002, kIntel = 0x8086, kApple = 0x1027f00;
  return vendor == kNvidia || vendor == kApple ? 128
         : vendor == kAmd                      ? 64
         : vendor == kIntel                    ? 8
                                               : 32;
}

// By NVIDIA's compute capability. Outside the data centre, TF32 is no faster than float32.
double tensor_speedup(int64_t major, int64_t minor) {
  const bool is_for_data_centres = major == 9 || major == 10 || (major == 8 && minor == 0);
  return major < 8 ? 0 : is_for_data_centres ? 4.8 : 1;
}

// Listing fails where there is nothing to list, and one broken driver must not hide the others.
template <class Id, class Function, class... Args>
std::vector<Id*> list(Function function, Args... args) {
  uint32_t count = 0;
  if (function(args..., 0, nullptr, &count) != cl::SUCCESS || count == 0) return {};
  std::vector<Id*> ids(count);
  if (function(args..., count, ids.data(), nullptr) != cl::SUCCESS) return {};
  return ids;
}

void add_if_usable(std::vector<DeviceInfo>& found, _cl_platform_id* platform, _cl_device_id* device,
                   bool portable) {
  const auto words = [&](uint32_t what) { return query_text(api().GetDeviceInfo, device, what); };
  // Narrower values are read into the low bytes; all supported hosts are little-endian.
  const auto number = [&](uint32_t what) {
    return query<int64_t>(api().GetDeviceInfo, device, what);
  };
  const int64_t type = number(cl::DEVICE_TYPE);
  const std::string version = words(cl::DEVICE_VERSION), extensions = words(cl::DEVICE_EXTENSIONS);
  const std::string maker = query_text(api().GetPlatformInfo, platform, cl::PLATFORM_NAME);
  if (!number(cl::DEVICE_AVAILABLE) || !number(cl::DEVICE_COMPILER_AVAILABLE)) return;
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) return;
  if (maker == "Apple" && type & cl::DEVICE_TYPE_CPU) return;  // It allows no work-groups.

  DeviceInfo info;
  info.platform = platform;
  info.device = device;
  info.name = words(cl::DEVICE_NAME);
  info.kind = type & cl::DEVICE_TYPE_CPU ? "cpu" : type & cl::DEVICE_TYPE_GPU ? "gpu" : "other";
  info.identity =
      text(maker, "\n", query_text(api().GetPlatformInfo, platform, cl::PLATFORM_VERSION), "\n",
           info.name, "\n", version, "\n", words(cl::DRIVER_VERSION), "\n");
  info.compute_units = std::max<int64_t>(number(cl::DEVICE_MAX_COMPUTE_UNITS), 1);
  info.max_group_size =
      std::min(number(cl::DEVICE_MAX_WORK_GROUP_SIZE), number(cl::DEVICE_MAX_WORK_ITEM_SIZES));
  info.local_bytes = number(cl::DEVICE_LOCAL_MEM_SIZE);
  info.memory_bytes = number(cl::DEVICE_GLOBAL_MEM_SIZE);
  info.max_allocation = number(cl::DEVICE_MAX_MEM_ALLOC_SIZE);
  info.parameter_bytes = number(cl::DEVICE_MAX_PARAMETER_SIZE);
  info.flops = 2e6 * std::max<int64_t>(number(cl::DEVICE_MAX_CLOCK_FREQUENCY), 300) *
               info.compute_units * lanes_per_unit(number(cl::DEVICE_VENDOR_ID));
  info.shares_memory = number(cl::DEVICE_HOST_UNIFIED_MEMORY);
  info.has_fast_local = number(cl::DEVICE_LOCAL_MEM_TYPE) == cl::LOCAL;
  info.has_float64 = extensions.find("cl_khr_fp64") != std::string::npos;
  info.has_int64 = words(cl::DEVICE_PROFILE) == "FULL_PROFILE" ||
                   extensions.find("cles_khr_int64") != std::string::npos;
  info.takes_nvidia_options = extensions.find("cl_nv_compiler_options") != std::string::npos;
  if (!portable && extensions.find("cl_nv_device_attribute_query") != std::string::npos) {
    info.tensor_speedup = tensor_speedup(number(cl::DEVICE_COMPUTE_CAPABILITY_MAJOR_NV),
                                         number(cl::DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
  }
  if (!info.has_int64) info.max_allocation = std::min<int64_t>(info.max_allocation, INT32_MAX);
  found.push_back(info);
}

}  // namespace

std::vector<DeviceInfo> find_devices() {
  const bool portable = environment_count("TENTACL_OPENCL_PORTABLE").value_or(0);
  std::vector<DeviceInfo> found;
  for (auto* platform : list<_cl_platform_id>(api().GetPlatformIDs)) {
    for (auto* device : list<_cl_device_id>(api().GetDeviceIDs, platform, cl::DEVICE_TYPE_ALL)) {
      try {
        add_if_usable(found, platform, device, portable);
      } catch (const Error&) {
        continue;  // A device that cannot describe itself is of no use.
      }
    }
  }
  const auto rank = [](const DeviceInfo& info) {
    return std::tuple(info.kind == "gpu", info.kind == "other", info.flops);
  };
  std::stable_sort(found.begin(), found.end(), [&](auto& a, auto& b) { return rank(a) > rank(b); });
  return found;
}

}  // namespace tentacl::opencl
