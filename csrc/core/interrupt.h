// Lets long work be stopped, as by Ctrl-C.
#pragma once

#include <chrono>

namespace tentacl {

// While one lives, poll_interrupt() on its thread calls `check` now and then, which may throw.
class Interruptible {
 public:
  using Check = void (*)();

  explicit Interruptible(Check check);
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;

  friend void poll_interrupt();

 private:
  const Check check_;
  Interruptible* const outer_;
  std::chrono::steady_clock::time_point due_;
};

void poll_interrupt();

}  // namespace tentacl
