#pragma once

#include <string>

namespace tentacl {

// How many threads this process should use: the processors in its affinity mask, cut to its
// cgroup's quota and to OMP_NUM_THREADS. `root` is where /proc and /sys are found.
int default_thread_count(const std::string& root = "");

}  // namespace tentacl
