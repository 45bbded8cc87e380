#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "core/error.h"

namespace tentacl {

// Empty when the variable is unset.
inline std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

inline std::optional<int64_t> environment_count(const char* name) {
  const std::string_view value = environment(name);
  if (value.empty()) return std::nullopt;
  int64_t count = -1;
  const char* end = std::from_chars(value.data(), value.data() + value.size(), count).ptr;
  require(end == value.data() + value.size() && count >= 0, name, " is \"", value,
          "\", but must be a whole number");
  return count;
}

}  // namespace tentacl
