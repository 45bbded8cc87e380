#include "ops/variants.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace tentacl {
namespace {

std::mutex mutex;
std::atomic<bool> any_forced{false};  // Keeps ordinary use off the mutex, and so safe to fork.
std::vector<std::string> forced;
std::vector<std::string> launches;
std::pair<std::string, std::string> fault;

}  // namespace

std::atomic<bool> recording_launches{false};

void force_variants(const std::vector<std::string>& names) {
  const std::lock_guard lock(mutex);
  forced = names;
  any_forced = !names.empty();
}

bool is_forced(std::string_view name) {
  if (!any_forced) return false;
  const std::lock_guard lock(mutex);
  return std::find(forced.begin(), forced.end(), name) != forced.end();
}

bool is_any_forced() { return any_forced; }

std::string_view choose_variant(std::initializer_list<Candidate> candidates) {
  for (const Candidate& candidate : candidates) {
    if (candidate.able && is_forced(candidate.name)) return candidate.name;
  }
  for (const Candidate& candidate : candidates) {
    if (candidate.able && candidate.preferred) return candidate.name;
  }
  return (candidates.end() - 1)->name;
}

void plant_fault(const std::string& right, const std::string& wrong) {
  const std::lock_guard lock(mutex);
  fault = {right, wrong};
}

std::string with_planted_fault(std::string source) {
  const std::lock_guard lock(mutex);
  const auto& [right, wrong] = fault;
  for (size_t at = 0; !right.empty() && (at = source.find(right, at)) != source.npos;
       at += wrong.size())
    source.replace(at, right.size(), wrong);
  return source;
}

void record_launch(std::string_view variant) {
  if (!recording_launches) return;
  const std::lock_guard lock(mutex);
  launches.emplace_back(variant);
}

std::vector<std::string> take_launches() {
  const std::lock_guard lock(mutex);
  return std::exchange(launches, {});
}

}  // namespace tentacl
