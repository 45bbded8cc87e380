// An entry is the whole key, a checksum of the value, and the value.
#include "opencl/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <iomanip>

#include "core/error.h"

namespace tentacl::opencl {
namespace {

constexpr size_t kDigits = 16;

// 64-bit FNV-1a, which unlike std::hash is the same in every build.
std::string checksum(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return text(std::hex, std::setw(kDigits), std::setfill('0'), hash);
}

}  // namespace

std::filesystem::path DiskCache::path_of(const std::string& key) const {
  return folder_ / (checksum(key) + ".bin");
}

// Entries are code that will run, so nobody else may be able to put them there.
bool DiskCache::is_private() const {
  struct stat status;
  return stat(folder_.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         !(status.st_mode & (S_IWGRP | S_IWOTH));
}

std::optional<std::string> DiskCache::read(const std::string& key) const {
  if (!is_private()) return std::nullopt;
  const std::string entry = text(std::ifstream(path_of(key), std::ios::binary).rdbuf());
  if (entry.size() <= key.size() + kDigits || !entry.starts_with(key)) return std::nullopt;
  std::string value = entry.substr(key.size() + kDigits);
  if (entry.compare(key.size(), kDigits, checksum(value)) != 0) return std::nullopt;
  return value;
}

void DiskCache::write(const std::string& key, const std::string& value) const {
  std::error_code ignored;
  std::filesystem::create_directories(folder_.parent_path(), ignored);
  mkdir(folder_.c_str(), 0700);
  if (!is_private()) return;
  std::string draft = (folder_ / "draft-XXXXXX").string();
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  const std::string entry = key + checksum(value) + value;
  const bool whole = ::write(descriptor, entry.data(), entry.size()) == ssize_t(entry.size());
  if (close(descriptor) != 0 || !whole || rename(draft.c_str(), path_of(key).c_str()) != 0) {
    unlink(draft.c_str());
  }
}

}  // namespace tentacl::opencl
