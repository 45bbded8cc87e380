#include "opencl/kernels/launches.h"

#include <bit>

namespace tentacl::opencl {

void BoundLaunch::cover(int64_t items, int64_t largest_group) {
  group_size = std::bit_floor(uint64_t(std::min(largest_group, kernel->max_group_size)));
  groups = ceil_div(items, group_size);
}

bool BoundLaunch::set_groups(int64_t count, int64_t size) {
  groups = count;
  group_size = size;
  return size <= kernel->max_group_size;
}

void BoundLaunch::set_arguments(Scheduler::Launch& launch, const Address* operands) const {
  for (const auto& [operand, element_size, by_value] : tensors) {
    if (by_value) {
      launch.value(operands[operand].host<std::byte>(), element_size);
    } else {
      launch.tensor(operands[operand], element_size);
    }
  }
  for (const std::string& value : values) launch.value(value.data(), value.size());
}

void LaunchSequence::run(const Address* operands) const {
  for (const BoundLaunch& bound : launches) {
    Scheduler::Launch launch(scheduler_, *bound.kernel);
    bound.set_arguments(launch, operands);
    launch.enqueue(bound.groups, bound.group_size);
  }
}

double LaunchSequence::timed_run(const Address* operands, Device&) const {
  double seconds = 0;
  for (const BoundLaunch& bound : launches) {
    Scheduler::Launch launch(scheduler_, *bound.kernel);
    bound.set_arguments(launch, operands);
    seconds += launch.time(bound.groups, bound.group_size);
  }
  return seconds;
}

}  // namespace tentacl::opencl
