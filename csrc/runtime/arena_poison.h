#pragma once

#include "core/poison.h"
#include "runtime/arena.h"

namespace tentacl {

// Lets AddressSanitizer see into a plan's arena: during a run, only the tenants that are alive in
// the current step are in bounds. It does nothing in other builds.
class ArenaPoison {
 public:
  // `addresses` are those of the blocks.
  ArenaPoison(std::span<const Block> blocks, const Address* addresses,
              std::span<const Tenant> tenants)
      : blocks_(blocks), addresses_(addresses), tenants_(tenants) {
    mark_blocks(poison);
  }
  ArenaPoison(const ArenaPoison&) = delete;
  ~ArenaPoison() { mark_blocks(unpoison); }

  void next_step() {
    mark_tenants(poison, &Tenant::last_step);
    ++step_;
    mark_tenants(unpoison, &Tenant::first_step);
  }

 private:
  using Mark = void(const void*, size_t);

  void mark_blocks(Mark& mark) const {
    for (size_t i = 0; kPoisons && i < blocks_.size(); ++i) {
      if (blocks_[i].device->is_host) mark(addresses_[i].host<void>(), blocks_[i].bytes);
    }
  }
  void mark_tenants(Mark& mark, int64_t Tenant::* moment) const {
    for (size_t i = 0; kPoisons && i < tenants_.size(); ++i) {
      const Tenant& tenant = tenants_[i];
      if (tenant.*moment == step_ && tenant.device->is_host)
        mark((addresses_[tenant.block] + tenant.offset).host<void>(), tenant.bytes);
    }
  }

  const std::span<const Block> blocks_;
  const Address* const addresses_;
  const std::span<const Tenant> tenants_;
  int64_t step_ = -1;
};

}  // namespace tentacl
