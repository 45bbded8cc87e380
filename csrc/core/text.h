#pragma once

#include <sstream>
#include <string>

namespace tentacl {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());  // Kernel source is made here too: no digit grouping.
  (stream << ... << parts);
  return stream.str();
}

template <class Range>
std::string join(const Range& items, const char* separator = ", ") {
  std::string joined;
  for (const auto& item : items) joined += text(joined.empty() ? "" : separator, item);
  return joined;
}

}  // namespace tentacl
