// The memory that a plan's temporaries take turns in.
#pragma once

#include <span>
#include <vector>

#include "core/device.h"
#include "ops/operand.h"

namespace tentacl {

// In bytes: what an Operand promises, for elements of up to eight bytes.
inline constexpr int64_t kArenaAlignment = Operand::kMaxAlignment * 8;

// One allocation. A device's part of an arena is several only if it refuses one so large.
struct Block {
  Device* device;
  int64_t bytes;
};

struct Tenant {
  Device* device;
  int64_t bytes;
  int64_t first_step, last_step;
  // Set by assign_places().
  int block = 0;
  int64_t offset = 0;
};

// Gives each tenant a place that no other has during its steps. They are in order of first step.
std::vector<Block> assign_places(std::span<Tenant> tenants);

// The most bytes that are in use during one step, which no assignment can beat.
int64_t peak_live_bytes(std::span<const Tenant> tenants);

// Blocks that one run at a time uses. They are kept, and grow to suit each plan that they serve.
class Arena {
 public:
  Address reserve(size_t index, const Block& block);

 private:
  struct Held {
    Block block;
    Buffer buffer;
  };
  std::vector<Held> held_;
};

}  // namespace tentacl
