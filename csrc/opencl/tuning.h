// Chooses among the ways in which a kernel could be launched.
#pragma once

#include <string>
#include <vector>

#include "core/fingerprint.h"
#include "ops/backend.h"

namespace tentacl::opencl {

// Each kernel that this thread configures from now on takes its candidate of this number, or its
// first if it has fewer. A negative number ends that.
void set_trial(int number);

class Tuning {
 public:
  // `problem` stands for all that the candidates' speeds depend on. They are in order of their
  // estimates, best first.
  Kernel::Choice choose(const Fingerprint& problem, const std::vector<std::string>& names) const;
};

}  // namespace tentacl::opencl
