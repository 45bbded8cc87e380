// Several callers share the thread pool and a buffer pool, for ThreadSanitizer. Under Python, the
// GIL would order many of these accesses, and so hide their races.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/buffer_pool.h"
#include "core/thread_pool.h"

namespace {

using namespace tentacl;

constexpr int kCallers = 3, kRounds = 20000, kMostTasks = 64, kMostThreads = 5;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected %s\n", what);
  std::abort();
}

// Each task reads what the caller wrote, and the caller what each task wrote.
void add_in_parallel(BufferPool& pool, int64_t count, Threads threads) {
  const Buffer buffer = pool.allocate(count * sizeof(int64_t));
  int64_t* const values = static_cast<int64_t*>(buffer.get());
  std::iota(values, values + count, 0);
  parallel_for(count, threads, [&](int64_t i) {
    int64_t& scratch = *reinterpret_cast<int64_t*>(thread_scratch(64 * (i + 1)));
    scratch = values[i];
    if (i % 8 == 0) std::this_thread::yield();  // So that workers take part even on one core.
    values[i] += scratch + 1;
  });
  expect(std::accumulate(values, values + count, int64_t(0)) == count * count, "each task once");
}

void throw_in_parallel(int64_t count, Threads threads) {
  try {
    parallel_for(count, threads, [](int64_t) {
      std::this_thread::yield();
      throw std::range_error("from a task");
    });
  } catch (const std::range_error&) {
    return;
  }
  expect(false, "a task's exception");
}

void call(BufferPool& pool, unsigned seed) {
  std::minstd_rand random(seed);
  for (int round = 0; round < kRounds; ++round) {
    const int64_t count = 1 + random() % kMostTasks;
    // Short jobs make the pool time its workers.
    const Threads threads(1 + random() % kMostThreads, random() % 2 ? 2e4 : Threads::kUnknown);
    add_in_parallel(pool, count, threads);
    if (random() % 64 == 0) throw_in_parallel(count, threads);
    if (random() % 64 == 0) set_thread_count(2 + random() % (kMostThreads - 1));
    if (random() % 64 == 0) pool.empty();
    if (random() % 64 == 0) expect(pool.stats().live_bytes >= 0, "a count of bytes");
    // Long enough for the workers to fall asleep.
    if (random() % 256 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

int main() {
  constexpr int64_t kPoolBytes = 1024;  // So small that it is trimmed all the time.
  BufferPool pool("test", {std::malloc, std::free, INT64_MAX}, kPoolBytes);
  set_thread_count(kMostThreads);
  call(pool, 1);  // Alone, it always has the workers.
  std::vector<std::thread> callers;
  for (int i = 0; i < kCallers; ++i) callers.emplace_back(call, std::ref(pool), i + 2);
  for (std::thread& caller : callers) caller.join();
  expect(pool.stats().live_bytes == 0, "every buffer back");
}
