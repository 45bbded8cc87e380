#pragma once

#include <array>
#include <mutex>

#include "opencl/scheduler.h"

namespace tentacl::opencl {

// Moves bytes between the host and a device. Memory that the two share is mapped and copied
// directly. A discrete card is reached through a ring of pinned buffers, several times faster than
// from pageable memory; one piece crosses the bus while the host copies the next.
class Transfers {
 public:
  explicit Transfers(Scheduler& scheduler) : scheduler_(scheduler) {}

  void upload(Address destination, const void* host, int64_t bytes);
  void download(void* host, Address source, int64_t bytes);

  // Waits for any staged transfer in progress, and lets no other begin.
  void close() { mutex_.lock(); }

 private:
  static constexpr int64_t kPieceBytes = 4 << 20;
  static constexpr int kStages = 4;

  struct Stage {
    Owned<_cl_mem> buffer;
    void* mapped = nullptr;
    Owned<_cl_event> pending;

    void wait();
  };

  bool maps() const;
  void* map(Address address, int64_t bytes, uint64_t flags);
  void unmap(Address address, void* mapped);
  Stage& next_stage();
  template <class Command>
  void start(Stage& stage, Command command, Address address, int64_t bytes);

  Scheduler& scheduler_;
  std::mutex mutex_;
  std::array<Stage, kStages> stages_;
  int next_ = 0;
};

}  // namespace tentacl::opencl
