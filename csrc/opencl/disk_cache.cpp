// An entry is the whole key, a checksum of the value, and the value.
#include "opencl/disk_cache.h"

#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <vector>

#include "core/log.h"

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
  utimes(path_of(key).c_str(), nullptr);
  return value;
}

void DiskCache::write(const std::string& key, const std::string& value) const {
  std::error_code ignored;
  std::filesystem::create_directories(folder_.parent_path(), ignored);
  mkdir(folder_.c_str(), 0700);
  if (!is_private()) {
    return write_log(LogRecord::kInfo, "nothing is cached in ", folder_.string(),
                     ": it cannot be made, or others can write to it");
  }
  std::string draft = (folder_ / "draft-XXXXXX").string();
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  const std::string entry = key + checksum(value) + value;
  const bool whole = ::write(descriptor, entry.data(), entry.size()) == ssize_t(entry.size());
  if (close(descriptor) != 0 || !whole || rename(draft.c_str(), path_of(key).c_str()) != 0) {
    unlink(draft.c_str());
  }
  trim();
}

void DiskCache::trim() const {
  constexpr int64_t kMaxBytes = 1 << 30;
  std::vector<std::tuple<time_t, int64_t, std::filesystem::path>> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder_, error), end; !error && at != end;
       at.increment(error)) {
    const std::filesystem::path& path = at->path();
    const std::string stem = path.stem();
    const bool is_ours = path.extension() == ".bin" && stem.size() == kDigits &&
                         stem.find_first_not_of("0123456789abcdef") == stem.npos;
    if (struct stat status; is_ours && stat(path.c_str(), &status) == 0)
      entries.emplace_back(status.st_mtime, status.st_size, path);
  }
  std::ranges::sort(entries, std::greater());
  int64_t total = 0;
  for (const auto& [time, bytes, path] : entries) {
    if ((total += bytes) > kMaxBytes) unlink(path.c_str());
  }
}

}  // namespace tentacl::opencl
