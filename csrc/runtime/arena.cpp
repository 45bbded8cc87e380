#include "runtime/arena.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "ops/backend.h"

namespace tentacl {
namespace {

struct Placed {
  int block;
  int64_t begin, end, first_step, last_step;
};

// The lowest gap in a block that is free for the tenant's whole life. `placed` is sorted by block
// and then by offset.
int64_t lowest_gap(const std::vector<Placed>& placed, int block, const Tenant& tenant) {
  int64_t offset = 0;
  for (const Placed& other : placed) {
    if (other.block != block || other.last_step < tenant.first_step ||
        other.first_step > tenant.last_step)
      continue;
    if (other.begin >= offset + tenant.bytes) break;
    offset = std::max(offset, other.end);
  }
  return offset;
}

void place(Tenant& tenant, std::vector<Block>& blocks, std::vector<Placed>& placed) {
  const int64_t limit = backend_of(tenant.device).max_allocation();
  for (tenant.block = 0;; ++tenant.block) {
    if (size_t(tenant.block) == blocks.size()) blocks.push_back({tenant.device, 0});
    if (blocks[tenant.block].device != tenant.device) continue;
    tenant.offset = lowest_gap(placed, tenant.block, tenant);
    if (tenant.offset == 0 || tenant.bytes <= limit - tenant.offset) break;
  }
  const int64_t end = checked_add(tenant.offset, tenant.bytes);
  blocks[tenant.block].bytes = std::max(blocks[tenant.block].bytes, end);
  const Placed entry{tenant.block, tenant.offset, round_up(end, kArenaAlignment), tenant.first_step,
                     tenant.last_step};
  const auto by_place = [](const Placed& a) { return std::pair(a.block, a.begin); };
  placed.insert(std::ranges::upper_bound(placed, by_place(entry), {}, by_place), entry);
}

}  // namespace

// Largest first, each in the lowest gap. That takes quadratic time, so a long plan is done in
// windows, each around those tenants of the earlier ones that are still alive.
std::vector<Block> assign_places(std::span<Tenant> tenants) {
  constexpr size_t kWindow = 512;
  std::vector<Block> blocks;
  std::vector<Placed> placed;
  for (size_t first = 0; first < tenants.size(); first += kWindow) {
    std::vector<Tenant*> window;
    for (Tenant& tenant : tenants.subspan(first, std::min(kWindow, tenants.size() - first)))
      window.push_back(&tenant);
    std::erase_if(placed, [&](const Placed& old) { return old.last_step < window[0]->first_step; });
    std::ranges::stable_sort(window, std::greater(), &Tenant::bytes);
    for (Tenant* tenant : window) place(*tenant, blocks, placed);
  }
  return blocks;
}

int64_t peak_live_bytes(std::span<const Tenant> tenants) {
  std::map<int64_t, int64_t> changes;
  for (const Tenant& tenant : tenants) {
    changes[tenant.first_step] += tenant.bytes;
    changes[tenant.last_step + 1] -= tenant.bytes;
  }
  int64_t live = 0, peak = 0;
  for (const auto& [step, change] : changes) peak = std::max(peak, live += change);
  return peak;
}

Address Arena::reserve(size_t index, const Block& block) {
  if (held_.size() <= index) held_.resize(index + 1);
  Held& held = held_[index];
  if (!held.buffer || held.block.device != block.device || held.block.bytes < block.bytes) {
    held.buffer.reset();
    held = {block, block.device->allocate(block.bytes)};
  }
  return {held.buffer.get(), 0};
}

}  // namespace tentacl
