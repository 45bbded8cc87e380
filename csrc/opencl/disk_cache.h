#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tentacl::opencl {

// Values by key, shared between processes. Nothing here fails: a doubtful entry is a missing one,
// and a folder that cannot be written stays empty. Past 1 GiB, the entries that were used longest
// ago go.
class DiskCache {
 public:
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> read(const std::string& key) const;
  void write(const std::string& key, const std::string& value) const;

 private:
  std::filesystem::path path_of(const std::string& key) const;
  bool is_private() const;
  void trim() const;

  std::filesystem::path folder_;
};

}  // namespace tentacl::opencl
