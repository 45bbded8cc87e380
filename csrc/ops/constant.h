#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/device.h"
#include "core/fingerprint.h"

namespace tentacl {

// Memory whose values never change, so that plans and threads can share it.
struct Constant {
  Buffer buffer;
  // Equal only for equal values. Without one it belongs to a single plan.
  std::optional<Fingerprint> identity;
  // What kernels have made of it, by format.
  std::map<Fingerprint, Buffer> packings;
};

// A kernel's source, if it is a constant; otherwise `constant` is null.
struct ConstantSource {
  Constant* constant;
  Address address;
};

}  // namespace tentacl
