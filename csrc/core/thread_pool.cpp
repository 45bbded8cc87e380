#include "core/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/cpu_count.h"

namespace tentacl {
namespace {

constexpr int kMaxThreads = 256;
// Long enough to bridge the Python between two calls; short enough that idle workers cost nothing.
constexpr std::chrono::microseconds kSpinTime{200};
constexpr double kNanosecondsPerThread = 3000;

// Spins until `done` holds, for at most kSpinTime.
template <class Predicate>
bool spin_until(const Predicate& done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#else
      asm volatile("yield");
#endif
    }
    std::this_thread::yield();  // The thread that we wait for may be queued on this very core.
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Never destroyed: its workers are detached, and end with the process.
class ThreadPool {
 public:
  // False, with nothing done, while another thread has the pool.
  bool try_run(int64_t count, int threads, Task task, const void* context) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    threads_ = 1 + start_workers(threads - 1);
    task_ = task;
    context_ = context;
    for (int i = 0; i < threads_; ++i) {
      shares_[i].next.store(count * i / threads_, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / threads_;
    }
    open_ = true;
    for (int i = 1; i < threads_; ++i) workers_[i].wake();
    work(0);
    // Only workers that have joined are waited for, not those still waking up.
    open_ = false;
    while (!spin_until([&] { return inside_ == 0; })) std::this_thread::sleep_for(kSpinTime / 4);
    const std::exception_ptr error = std::exchange(error_, nullptr);
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  struct alignas(64) Worker {
    std::atomic<bool> called{false}, asleep{false};
    std::mutex mutex;
    std::condition_variable signal;

    void wake() {
      called = true;
      if (!asleep) return;
      {
        const std::lock_guard lock(mutex);
      }
      signal.notify_one();
    }
    void wait() {
      if (!spin_until([&] { return called.load(); })) {
        std::unique_lock lock(mutex);
        asleep = true;
        signal.wait(lock, [&] { return called.load(); });
        asleep = false;
      }
      called = false;
    }
  };

  // Returns how many of the wanted workers there are; the system may refuse threads.
  int start_workers(int wanted) {
    try {
      for (; started_ < wanted; ++started_) {
        std::thread(&ThreadPool::serve, this, started_ + 1).detach();
      }
    } catch (const std::exception&) {
      return started_;
    }
    return wanted;
  }

  void serve(int self) {
    for (;;) {
      workers_[self].wait();
      ++inside_;
      if (open_ && self < threads_) work(self);
      --inside_;
    }
  }

  void work(int self) {
    try {
      for (int i = 0; i < threads_; ++i) {
        Share& share = shares_[(self + i) % threads_];
        while (share.next.load(std::memory_order_relaxed) < share.end) {
          const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
          if (index < share.end) task_(context_, index);
        }
      }
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      error_ = std::current_exception();
    }
  }

  std::atomic<bool> taken_{false};
  int started_ = 0;
  std::mutex error_mutex_;
  std::exception_ptr error_;

  alignas(64) std::atomic<bool> open_{false};
  std::atomic<int> inside_{0};
  int threads_ = 0;
  Task task_ = nullptr;
  const void* context_ = nullptr;

  Share shares_[kMaxThreads];
  Worker workers_[kMaxThreads];
};

// A forked child has none of the workers, so it abandons the pool for a new one.
ThreadPool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
  return new ThreadPool;
}();

std::atomic<int> configured_threads{0};

}  // namespace

int thread_count() {
  if (configured_threads == 0) configured_threads = std::min(default_thread_count(), kMaxThreads);
  return configured_threads;
}

void set_thread_count(int count) {
  require(count >= 1 && count <= kMaxThreads, "set_num_threads: got ", count,
          ", but the count must be from 1 to ", kMaxThreads);
  configured_threads = count;
}

int threads_for(double nanoseconds) {
  return int(std::clamp<double>(nanoseconds / kNanosecondsPerThread, 1, thread_count()));
}

void run_tasks(int64_t count, int threads, Task task, const void* context) {
  threads = std::min<int64_t>({threads, thread_count(), count});
  if (threads > 1 && pool->try_run(count, threads, task, context)) return;
  for (int64_t index = 0; index < count; ++index) task(context, index);
}

void parallel_copy(void* destination, const void* source, int64_t bytes) {
  constexpr int64_t kPiece = 256 << 10;
  constexpr double kBytesPerNanosecond = 20;
  parallel_for(ceil_div(bytes, kPiece), threads_for(bytes / kBytesPerNanosecond), [&](int64_t i) {
    std::memcpy(static_cast<std::byte*>(destination) + i * kPiece,
                static_cast<const std::byte*>(source) + i * kPiece,
                std::min(kPiece, bytes - i * kPiece));
  });
}

std::byte* thread_scratch(int64_t bytes) {
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  thread_local std::vector<Line> lines;
  const size_t count = ceil_div(bytes, sizeof(Line));
  if (lines.size() < count) lines = std::vector<Line>(count);
  return reinterpret_cast<std::byte*>(lines.data());
}

}  // namespace tentacl
