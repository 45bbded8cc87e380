#include "opencl/tuning.h"

namespace tentacl::opencl {
namespace {

thread_local int trial = -1;

}  // namespace

void set_trial(int number) { trial = number; }

Kernel::Choice Tuning::choose(const Fingerprint& problem,
                              const std::vector<std::string>& names) const {
  const int count = names.size(), index = trial >= 0 && trial < count ? trial : 0;
  return {text(std::hex, problem.low), names[index], index, count};
}

}  // namespace tentacl::opencl
