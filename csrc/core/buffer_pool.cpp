#include "core/buffer_pool.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <mutex>

#include "core/arithmetic.h"
#include "core/environment.h"

namespace tentacl {
namespace {

constexpr size_t kMaxIdleBlocks = 512;  // Bounds the search in reuse().

// Guards every pool. It is held across fork(), so that a child finds them in one piece.
std::mutex& mutex = *[] {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return new std::mutex;
}();

}  // namespace

BufferPool::BufferPool(std::string device_id, Source source, int64_t bound)
    : device_id_(std::move(device_id)),
      source_(std::move(source)),
      bound_(environment_count("TENTACL_POOL_BYTES").value_or(bound)) {}

// Eight classes per power of two: similar sizes share blocks, and at most an eighth is wasted.
int64_t BufferPool::size_class(int64_t bytes) const {
  if (bytes > bound_) return bytes;
  const int64_t step = std::max<int64_t>(std::bit_floor(uint64_t(bytes)) / 8, 64);
  return std::min(round_up(bytes, step), source_.max_allocation);
}

Buffer BufferPool::allocate(int64_t bytes) {
  if (bytes > source_.max_allocation) {
    fail(ErrorKind::Memory, "cannot allocate ", bytes, " bytes on ", device_id_,
         ", whose limit for one tensor is ", source_.max_allocation);
  }
  bytes = size_class(std::max<int64_t>(bytes, 1));
  void* memory = reuse(bytes);
  if (!memory) {
    memory = source_.create(bytes);
    if (!memory) {
      empty();
      memory = source_.create(bytes);
    }
    if (!memory) fail(ErrorKind::Memory, "cannot allocate ", bytes, " bytes on ", device_id_);
    const std::lock_guard lock(mutex);
    stats_.live_bytes += bytes;
  }
  return Buffer(memory, [this, bytes](void* freed) { recycle({freed, bytes}); });
}

// Takes the newest block, which is the likeliest to be in cache.
void* BufferPool::reuse(int64_t bytes) {
  const std::lock_guard lock(mutex);
  const auto found = std::find_if(idle_.rbegin(), idle_.rend(),
                                  [&](const Block& block) { return block.bytes == bytes; });
  if (found == idle_.rend()) return nullptr;
  void* memory = found->memory;
  idle_.erase(std::next(found).base());
  stats_.pooled_bytes -= bytes;
  stats_.live_bytes += bytes;
  return memory;
}

void BufferPool::never_reuse(void* memory) {
  const std::lock_guard lock(mutex);
  shared_.insert(memory);
}

void BufferPool::recycle(Block block) {
  std::unique_lock lock(mutex);
  stats_.live_bytes -= block.bytes;
  const bool stays = !shared_.erase(block.memory) && block.bytes <= bound_;
  if (stays) idle_.push_back(block), stats_.pooled_bytes += block.bytes;
  lock.unlock();
  stays ? trim(bound_) : source_.destroy(block.memory);
}

void BufferPool::trim(int64_t bound) {
  std::unique_lock lock(mutex);
  while (stats_.pooled_bytes > bound || idle_.size() > kMaxIdleBlocks) {
    const Block oldest = idle_.front();
    idle_.pop_front();
    stats_.pooled_bytes -= oldest.bytes;
    lock.unlock();
    source_.destroy(oldest.memory);
    lock.lock();
  }
}

MemoryStats BufferPool::stats() {
  const std::lock_guard lock(mutex);
  return stats_;
}

}  // namespace tentacl
