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
#include "core/interrupt.h"
#include "core/poison.h"

namespace tentacl {
namespace {

constexpr int kMaxThreads = 256;
// Long enough to bridge the Python between two calls; short enough that idle workers cost nothing.
constexpr std::chrono::microseconds kSpinTime{200};
// A thread's share of a job must last a few round trips between two cores, as its data has to cross
// too. Those take four times as long between chiplets as within one, and a virtual machine's cores
// move about, so they are timed as the program runs.
constexpr double kLeastShareNanoseconds = 800, kNearShareNanoseconds = 1000,
                 kAmpleShareNanoseconds = 6000;
constexpr double kRoundTripsPerShare = 4, kInertia = 3;

// Spins until `done` holds, for at most kSpinTime.
template <class Predicate>
bool spin_until(const Predicate& done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 512; ++i) {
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
  // False, with nothing done, while another thread has the pool or if the job is too short.
  bool try_run(int64_t count, Threads wanted, Task task, const void* context) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    int threads = 1 + start_workers(wanted - 1);
    if (threads > 1 && wanted.nanoseconds < threads * kAmpleShareNanoseconds * kInertia) {
      const double least = least_share(threads);
      // The last job has left its result in several caches or in one, and between distant cores
      // moving that costs too.
      const double inertia = std::clamp(least / kNearShareNanoseconds, 1.0, kInertia);
      const double worth = wanted.nanoseconds * (was_shared_ ? inertia : 1 / inertia);
      threads = std::min<double>(threads, worth / least);
    }
    was_shared_ = threads > 1;
    if (threads > 1) {
      call(count, threads, task, context);
      work(0);
      dismiss(threads);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return threads > 1;
  }

 private:
  enum State { Idle, Called, Working };

  // Moving a cache line between cores can take a tenth of a microsecond, so all that a worker needs
  // to start and to report is in the first line of its seat.
  struct alignas(128) Seat {
    std::atomic<State> state{Idle};
    std::atomic<bool> asleep{false};
    int threads;
    Task task;
    const void* context;
    std::atomic<int64_t> next;  // Of its share of the tasks.
    int64_t end;

    alignas(64) std::mutex mutex;
    std::condition_variable signal;

    bool leaves_call_for(State wanted) {
      State expected = Called;
      return state == Called && state.compare_exchange_strong(expected, wanted);
    }
    void wake() {
      if (!asleep) return;
      {
        const std::lock_guard lock(mutex);
      }
      signal.notify_one();
    }
    // A worker that wakes too late for one call spins again, to be in time for the next.
    void wait_for_work() {
      while (!spin_until([&] { return leaves_call_for(Working); })) {
        std::unique_lock lock(mutex);
        asleep = true;
        if (state != Called) signal.wait(lock);
        asleep = false;
      }
    }
    // Only a worker that has joined is waited for, not one that is still waking up.
    void dismiss() {
      if (leaves_call_for(Idle)) return;
      while (!spin_until([&] { return state == Idle; })) std::this_thread::sleep_for(kSpinTime / 4);
    }
  };

  void call(int64_t count, int threads, Task task, const void* context) {
    for (int i = 0; i < threads; ++i) {
      Seat& seat = seats_[i];
      seat.next.store(count * i / threads, std::memory_order_relaxed);
      seat.end = count * (i + 1) / threads;
      seat.threads = threads, seat.task = task, seat.context = context;
    }
    for (int i = 1; i < threads; ++i) seats_[i].state.store(Called, std::memory_order_release);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (int i = 1; i < threads; ++i) seats_[i].wake();
  }

  void dismiss(int threads) {
    for (int i = 1; i < threads; ++i) seats_[i].dismiss();
  }

  double least_share(int threads) {
    constexpr int kJobsPerTiming = 2048, kJobsToWake = 32;
    if (--jobs_to_timing_ <= 0) {
      was_shared_ = false;  // Else a run of short jobs that once began to share would never stop.
      const bool was_asleep = seats_[threads - 1].asleep;
      const double trip = time_round_trip(threads, was_asleep ? 0 : 4);
      // A worker that has only just woken is timed a little later, but not over and over.
      is_waking_ = was_asleep && !is_waking_;
      jobs_to_timing_ = is_waking_ ? kJobsToWake : kJobsPerTiming;
      // The workers are called in turn, so each adds to the wait for the last.
      const double share = kRoundTripsPerShare * trip / (threads - 1);
      if (!was_asleep) least_share_ = std::clamp(share, 1.0, kAmpleShareNanoseconds);
    }
    return least_share_;
  }

  // Calls the workers to an empty job. Returns the least nanoseconds until the last had answered.
  double time_round_trip(int threads, int tries) {
    using Clock = std::chrono::steady_clock;
    double least = kAmpleShareNanoseconds;
    do {
      const auto start = Clock::now();
      const auto elapsed = [&] {
        return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
      };
      call(0, threads, nullptr, nullptr);
      while (tries > 0 && seats_[threads - 1].state != Idle && elapsed() < least) {
      }
      least = std::min(least, elapsed());
      dismiss(threads);
    } while (--tries > 0);
    return least;
  }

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
      seats_[self].wait_for_work();
      work(self);
      seats_[self].state.store(Idle, std::memory_order_release);
    }
  }

  void work(int self) {
    const int threads = seats_[self].threads;
    const Task task = seats_[self].task;
    const void* const context = seats_[self].context;
    try {
      for (int i = 0; i < threads; ++i) {
        Seat& share = seats_[self + i < threads ? self + i : self + i - threads];
        while (share.next.load(std::memory_order_relaxed) < share.end) {
          const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
          if (index < share.end) task(context, index);
        }
      }
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      error_ = std::current_exception();
    }
  }

  std::atomic<bool> taken_{false};
  int started_ = 0, jobs_to_timing_ = 0;
  bool is_waking_ = false, was_shared_ = false;
  double least_share_ = kAmpleShareNanoseconds / 2;
  std::mutex error_mutex_;
  std::exception_ptr error_;

  Seat seats_[kMaxThreads];  // The first is the caller's.
};

// A forked child has none of the workers, so it abandons the pool for a new one.
ThreadPool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
  return new ThreadPool;
}();

std::atomic<int> configured_threads{0};

struct alignas(64) Line {
  std::byte bytes[64];
};
thread_local std::vector<Line> lines;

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

Threads threads_for(double nanoseconds) {
  return {int(std::clamp<double>(nanoseconds / kLeastShareNanoseconds, 1, thread_count())),
          float(nanoseconds)};
}

void run_tasks(int64_t count, Threads threads, Task task, const void* context) {
  if (threads.polls()) {
    std::atomic<bool> stopped{false};
    return parallel_for(count, threads.count, [&](int64_t index) {
      if (stopped) return;
      try {
        poll_interrupt();
      } catch (...) {
        stopped = true;
        throw;
      }
      task(context, index);
    });
  }
  threads.count = std::min<int64_t>({threads.count, thread_count(), count});
  if (threads > 1 && pool->try_run(count, threads, task, context)) return;
  for (int64_t index = 0; index < count; ++index) task(context, index);
}

void parallel_copy(void* destination, const void* source, int64_t bytes, int64_t piece,
                   Threads threads, Memcpy copy) {
  parallel_for(ceil_div(bytes, piece), threads, [&](int64_t i) {
    copy(static_cast<std::byte*>(destination) + i * piece,
         static_cast<const std::byte*>(source) + i * piece, std::min(piece, bytes - i * piece));
  });
}

void parallel_copy(void* destination, const void* source, int64_t bytes) {
  constexpr int64_t kPiece = 256 << 10;
  constexpr double kBytesPerNanosecond = 20;
  parallel_copy(destination, source, bytes, kPiece, threads_for(bytes / kBytesPerNanosecond),
                std::memcpy);
}

std::byte* thread_scratch(int64_t bytes) {
  if (bytes == 0) return nullptr;
  const size_t count = ceil_div(bytes, sizeof(Line));
  if (lines.size() < count) lines = std::vector<Line>(count);
  std::byte* const memory = reinterpret_cast<std::byte*>(lines.data());
  unpoison(memory, bytes);
  poison(memory + bytes, lines.size() * sizeof(Line) - bytes);
  return memory;
}

void with_scratch_aside(void (*function)()) {
  struct Aside {
    std::vector<Line> kept = std::exchange(lines, {});
    ~Aside() { lines = std::move(kept); }
  } aside;
  function();
}

}  // namespace tentacl
