// Records for Python's logging. They wait in the thread that made them until the bindings collect
// them, so that no Python runs while the core holds a lock.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/text.h"

namespace tentacl {

struct LogRecord {
  enum Level { kDebug = 10, kInfo = 20 };
  int level;
  std::string message;
};

inline thread_local std::vector<LogRecord> log_records;
// Whether each kernel runs alone, and is logged with its time.
inline bool logs_kernels = false;

template <class... Parts>
void write_log(LogRecord::Level level, const Parts&... parts) {
  log_records.push_back({level, text(parts...)});
}

inline std::vector<LogRecord> take_log_records() { return std::exchange(log_records, {}); }

}  // namespace tentacl
