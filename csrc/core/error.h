#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace tentacl {

// Each kind becomes the Python exception of the same name.
enum class ErrorKind { Value, Type, Axis, Index, Memory, Device, Unsupported };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind(kind) {}
  ErrorKind kind;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());  // Kernel source is made here too: no digit grouping.
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, text(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorKind::Value, parts...);
}

template <class Range>
std::string join(const Range& items, const char* separator = ", ") {
  std::string joined;
  for (const auto& item : items) joined += text(joined.empty() ? "" : separator, item);
  return joined;
}

}  // namespace tentacl
