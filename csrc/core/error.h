#pragma once

#include <stdexcept>
#include <string>

#include "core/text.h"

namespace tentacl {

// Each kind becomes the Python exception of the same name.
enum class ErrorKind { Value, Type, Axis, Index, Memory, Device, Unsupported };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind(kind) {}
  ErrorKind kind;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, text(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorKind::Value, parts...);
}

}  // namespace tentacl
