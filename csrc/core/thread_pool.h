#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

namespace tentacl {

int thread_count();
void set_thread_count(int count);

// The threads that a job is divided for. A short one may still run on fewer, while the cores are
// slow to reach one another.
struct Threads {
  static constexpr float kUnknown = INFINITY;
  Threads(int count = 1, float nanoseconds = kUnknown) : count(count), nanoseconds(nanoseconds) {}
  operator int() const { return count; }
  // Whether the job is known to be so long that it must heed poll_interrupt().
  bool polls() const { return nanoseconds > 1e8 && nanoseconds != kUnknown; }

  int count;
  float nanoseconds;  // Of the whole job, on one thread.
};

// How many threads a job is worth at best, given its time on one.
Threads threads_for(double nanoseconds);

using Task = void (*)(const void* context, int64_t index);
void run_tasks(int64_t count, Threads threads, Task task, const void* context);

// Calls body(0) ... body(count - 1) on up to `threads` threads, the caller's included. Each thread
// starts with its own consecutive share, so that it meets the same data in the next call, and then
// helps the others. While another caller has the pool, everything runs on this thread.
template <class Body>
void parallel_for(int64_t count, Threads threads, const Body& body) {
  if ((threads == 1 && !threads.polls()) || count == 1) {
    for (int64_t index = 0; index < count; ++index) body(index);
    return;
  }
  run_tasks(
      count, threads,
      [](const void* context, int64_t index) { (*static_cast<const Body*>(context))(index); },
      &body);
}

using Memcpy = void* (*)(void* destination, const void* source, size_t bytes);
// Gives the threads one piece after another.
void parallel_copy(void* destination, const void* source, int64_t bytes, int64_t piece,
                   Threads threads, Memcpy copy);
// memcpy, on several threads when it is large.
void parallel_copy(void* destination, const void* source, int64_t bytes);

// Cache-line-aligned memory of the calling thread, valid until its next call.
std::byte* thread_scratch(int64_t bytes);
// Calls a function that may use that memory, and keeps it valid all the same.
void with_scratch_aside(void (*function)());

}  // namespace tentacl
