#include "opencl/transfers.h"

#include <cstring>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "core/arithmetic.h"
#include "core/thread_pool.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

_cl_mem* buffer_of(Address address) { return static_cast<_cl_mem*>(address.memory); }

// A card reads memory about twice as fast as it reads the caches of several cores. `to` is aligned.
void* copy_past_cache(void* to, const void* from, size_t bytes) {
  size_t done = 0;
#ifdef __x86_64__
  for (; done + 16 <= bytes; done += 16) {
    _mm_stream_si128(static_cast<__m128i*>(to) + done / 16,
                     _mm_loadu_si128(static_cast<const __m128i*>(from) + done / 16));
  }
  _mm_sfence();
#endif
  std::memcpy(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done,
              bytes - done);
  return to;
}

// A few threads fill the bus. They are often asleep, so each must have enough to be worth waking.
void copy_in_parallel(Memcpy copy, void* to, const void* from, int64_t bytes) {
  constexpr int64_t kTaskBytes = 64 << 10, kBytesPerThread = 512 << 10, kMaxThreads = 8;
  const int threads = std::clamp<int64_t>(bytes / kBytesPerThread, 1, kMaxThreads);
  parallel_copy(to, from, bytes, kTaskBytes, threads, copy);
}

}  // namespace

void Transfers::Stage::wait() {
  const Owned<_cl_event> event = std::move(pending);
  _cl_event* const list = event.get();
  if (event) check(api().WaitForEvents(1, &list), "clWaitForEvents");
}

bool Transfers::maps() const {
  const auto variant = choose_variant({{"transfer.mapped", true, scheduler_.info().shares_memory},
                                       {"transfer.staged", true, true}});
  record_launch(variant);
  return variant == "transfer.mapped";
}

void* Transfers::map(Address address, int64_t bytes, uint64_t flags) {
  void* mapped = nullptr;
  scheduler_.enqueue("clEnqueueMapBuffer", [&] {
    int32_t status;
    mapped = api().EnqueueMapBuffer(scheduler_.queue(), buffer_of(address), true, flags,
                                    address.offset, bytes, 0, nullptr, nullptr, &status);
    return status;
  });
  return mapped;
}

void Transfers::unmap(Address address, void* mapped) {
  scheduler_.enqueue("clEnqueueUnmapMemObject", [&] {
    return api().EnqueueUnmapMemObject(scheduler_.queue(), buffer_of(address), mapped, 0, nullptr,
                                       nullptr);
  });
}

// The stage that has rested longest, once it is free.
Transfers::Stage& Transfers::next_stage() {
  Stage& stage = stages_[next_];
  next_ = (next_ + 1) % kStages;
  if (!stage.mapped) {
    stage.buffer.reset(scheduler_.create_buffer(kPieceBytes, true));
    if (!stage.buffer) fail(ErrorKind::Memory, "cannot allocate pinned memory for a transfer");
    stage.mapped = map({stage.buffer.get(), 0}, kPieceBytes, cl::MAP_READ | cl::MAP_WRITE);
  }
  stage.wait();
  return stage;
}

template <class Command>
void Transfers::start(Stage& stage, Command command, Address address, int64_t bytes) {
  _cl_event* event = nullptr;
  scheduler_.enqueue("a transfer", [&] {
    return command(scheduler_.queue(), buffer_of(address), false, address.offset, bytes,
                   stage.mapped, 0, nullptr, &event);
  });
  stage.pending.reset(event);
  scheduler_.flush();
}

void Transfers::upload(Address destination, const void* host, int64_t bytes) {
  if (maps()) {
    const auto held = scheduler_.hold_launches();
    void* mapped = map(destination, bytes, cl::MAP_WRITE_INVALIDATE_REGION);
    copy_in_parallel(std::memcpy, mapped, host, bytes);
    return unmap(destination, mapped);
  }
  const std::lock_guard lock(mutex_);
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    const int64_t size = std::min(kPieceBytes, bytes - done);
    Stage& stage = next_stage();
    copy_in_parallel(copy_past_cache, stage.mapped, static_cast<const std::byte*>(host) + done,
                     size);
    start(stage, api().EnqueueWriteBuffer, destination + done, size);
  }
}

void Transfers::download(void* host, Address source, int64_t bytes) {
  if (maps()) {
    const auto held = scheduler_.hold_launches();
    void* mapped = map(source, bytes, cl::MAP_READ);
    copy_in_parallel(std::memcpy, host, mapped, bytes);
    return unmap(source, mapped);
  }
  const std::lock_guard lock(mutex_);
  const int64_t pieces = ceil_div(bytes, kPieceBytes);
  const auto size_of_piece = [&](int64_t i) {
    return std::min(kPieceBytes, bytes - i * kPieceBytes);
  };
  const int first = next_;
  for (int64_t started = 0, done = 0; done < pieces; ++done) {
    for (; started < std::min(done + kStages, pieces); ++started) {
      start(next_stage(), api().EnqueueReadBuffer, source + started * kPieceBytes,
            size_of_piece(started));
    }
    Stage& stage = stages_[(first + done) % kStages];
    stage.wait();
    copy_in_parallel(std::memcpy, static_cast<std::byte*>(host) + done * kPieceBytes, stage.mapped,
                     size_of_piece(done));
  }
}

}  // namespace tentacl::opencl
