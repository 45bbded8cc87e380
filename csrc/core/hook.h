#pragma once

#include <unistd.h>

#include <stdexcept>

namespace tentacl {

// Calls into Python, which returns a negative number if it has raised.
// While Python exits, it ends a daemon thread that asks for the GIL by unwinding its stack, which
// the handlers further up would turn into an abort. Such a thread waits here instead.
template <class Hook>
void call_hook(const Hook& hook) {
  struct Parking {
    bool has_returned = false;
    ~Parking() {
      while (!has_returned) pause();
    }
  } parking;
  const int status = hook();
  parking.has_returned = true;
  if (status < 0) throw std::runtime_error("a Python function has raised");
}

}  // namespace tentacl
