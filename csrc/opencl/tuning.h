// Chooses among the ways in which a kernel could be launched.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/fingerprint.h"
#include "opencl/device_info.h"
#include "opencl/disk_cache.h"
#include "ops/backend.h"

namespace tentacl::opencl {

// A candidate's name for each of some problems' keys. Neither has white space.
using Picks = std::map<std::string, std::string>;

// Until end_trial(), the kernels that this thread configures follow these in place of the stored
// winners, and list their candidates.
void begin_trial(Picks picks);
void end_trial();

// The winners on one device and driver, which processes share through the disk.
class Tuning {
 public:
  Tuning(const DeviceInfo& device, DiskCache disk);

  // `problem` stands for all that the candidates' speeds depend on. They are in order of their
  // estimates, best first, and the first is taken unless another has been picked.
  Kernel::Choice choose(const Fingerprint& problem, const std::vector<std::string>& names) const;

  // The kernel that `build` makes of the chosen candidate's position. Where it gives null, the
  // choice is made again among the rest. Null if none is left.
  std::unique_ptr<Kernel> build(const Fingerprint& problem, const std::vector<std::string>& names,
                                const std::function<std::unique_ptr<Kernel>(size_t)>& build) const;

  Picks winners() const;
  void keep(const Picks& winners);

 private:
  Picks read() const;

  const DiskCache disk_;
  const std::string entry_;
  mutable std::mutex mutex_;
  Picks winners_;
};

}  // namespace tentacl::opencl
