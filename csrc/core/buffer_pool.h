#pragma once

#include <deque>
#include <functional>
#include <unordered_set>

#include "core/device.h"

namespace tentacl {

// Keeps freed allocations for reuse, because fresh memory costs page faults on the host and driver
// calls on a GPU. The oldest go once the pool passes its bound. It must outlive its buffers.
class BufferPool {
 public:
  struct Source {
    std::function<void*(int64_t bytes)> create;  // Null when memory has run out.
    std::function<void(void*)> destroy;
    int64_t max_allocation;
  };

  // TENTACL_POOL_BYTES overrides `bound`.
  BufferPool(std::string device_id, Source source, int64_t bound);

  Buffer allocate(int64_t bytes);
  // A live allocation is destroyed after its last user, since others hold it too.
  void never_reuse(void* memory);
  MemoryStats stats();
  void empty() { trim(0); }

 private:
  struct Block {
    void* memory;
    int64_t bytes;
  };

  int64_t size_class(int64_t bytes) const;
  void* reuse(int64_t bytes);
  void recycle(Block block);
  void trim(int64_t bound);

  const std::string device_id_;
  const Source source_;
  const int64_t bound_;
  std::deque<Block> idle_;  // Oldest first.
  std::unordered_set<void*> shared_;
  MemoryStats stats_;
};

}  // namespace tentacl
