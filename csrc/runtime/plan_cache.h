#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/plan.h"

namespace tentacl {

// Plans by signature, bounded by their footprints. When it is full, those not used since it was
// last full go. Not thread-safe.
class PlanCache {
 public:
  using Key = std::span<const uint64_t>;

  explicit PlanCache(int64_t capacity) : capacity_(capacity) {}

  std::shared_ptr<const Plan> find(Key key) {
    if (!latest_ || !Equal()(latest_->first, key)) {
      const auto found = entries_.find(key);
      if (found == entries_.end()) return nullptr;
      latest_ = &*found;
    }
    latest_->second.used = true;
    return latest_->second.plan;
  }

  void insert(Key key, std::shared_ptr<const Plan> plan) {
    latest_ = nullptr;
    while (!entries_.empty() && bytes_ + plan->footprint() > capacity_) {
      for (auto entry = entries_.begin(); entry != entries_.end();) {
        const bool stays = std::exchange(entry->second.used, false);
        if (!stays) bytes_ -= entry->second.plan->footprint();
        entry = stays ? std::next(entry) : entries_.erase(entry);
      }
    }
    if (entries_.insert({{key.begin(), key.end()}, {plan, false}}).second)
      bytes_ += plan->footprint();
  }

  void clear() {
    latest_ = nullptr;
    entries_.clear();
    bytes_ = 0;
  }

 private:
  struct Entry {
    std::shared_ptr<const Plan> plan;
    bool used;
  };
  // Both take a span, so that a look-up copies nothing.
  struct Hash {
    using is_transparent = void;
    size_t operator()(Key key) const {
      uint64_t hash = 0;
      for (const uint64_t word : key) hash = (hash << 7 | hash >> 57) + word * 0x9e3779b97f4a7c15;
      return hash;
    }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(Key a, Key b) const {
      return std::equal(a.begin(), a.end(), b.begin(), b.end());
    }
  };

  int64_t capacity_, bytes_ = 0;
  std::unordered_map<std::vector<uint64_t>, Entry, Hash, Equal> entries_;
  decltype(entries_)::value_type* latest_ = nullptr;  // Found again without hashing.
};

}  // namespace tentacl
