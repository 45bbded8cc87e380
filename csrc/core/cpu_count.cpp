#include "core/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <thread>

#include "core/arithmetic.h"
#include "core/environment.h"

namespace tentacl {
namespace {

int affinity_count() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

// The quota of one cgroup folder, of either version. No limit reads as "max" or -1.
int64_t folder_quota(const std::string& folder) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : INT_MAX;
}

// Any ancestor may set the limit, and a container sees its own group at the top of the mount.
int64_t cgroup_quota(const std::string& root) {
  int64_t quota = INT_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number, controllers, path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount = root + "/sys/fs/cgroup/" + controllers;
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      quota = std::min(quota, folder_quota(mount + path));
    }
  }
  return quota;
}

}  // namespace

int default_thread_count(const std::string& root) {
  const int available = std::min<int64_t>(affinity_count(), cgroup_quota(root));
  // OpenMP allows a list, whose first entry is for the outermost level, and ignores nonsense.
  const int requested = std::atoi(std::string(environment("OMP_NUM_THREADS")).c_str());
  return requested > 0 ? std::min(requested, available) : available;
}

}  // namespace tentacl
