#include "core/interrupt.h"

#include <utility>

#include "core/thread_pool.h"

namespace tentacl {
namespace {

// A check waits for the GIL, which can take 5 ms.
constexpr std::chrono::milliseconds kInterval{100};

thread_local Interruptible* current = nullptr;

}  // namespace

Interruptible::Interruptible(Check check)
    : check_(check),
      outer_(std::exchange(current, this)),
      due_(std::chrono::steady_clock::now() + kInterval) {}

Interruptible::~Interruptible() { current = outer_; }

void poll_interrupt() {
  if (!current || std::chrono::steady_clock::now() < current->due_) return;
  // A signal's handler may run kernels of its own, in the middle of this one.
  const Interruptible unchecked([] {});
  with_scratch_aside(unchecked.outer_->check_);
  unchecked.outer_->due_ = std::chrono::steady_clock::now() + kInterval;
}

}  // namespace tentacl
