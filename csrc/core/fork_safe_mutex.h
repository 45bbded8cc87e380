#pragma once

#include <pthread.h>

#include <mutex>
#include <new>
#include <set>
#include <utility>

namespace tentacl {

// Starts an object afresh without destroying it, since another thread left it half changed.
template <class Object, class... Args>
void abandon(Object& object, Args... args) {
  new (&object) Object(args...);
}

// A forked child finds it free, even if another thread of its parent held it.
class ForkSafeMutex {
 public:
  ForkSafeMutex() {
    const std::lock_guard lock(registry().mutex);
    registry().members.insert(this);
  }
  ~ForkSafeMutex() {
    const std::lock_guard lock(registry().mutex);
    registry().members.erase(this);
  }

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }
  // True once in such a child, for the holder: what it guards may have been left half changed.
  bool was_abandoned() { return std::exchange(abandoned_, false); }

 private:
  struct Registry {
    std::mutex mutex;
    std::set<ForkSafeMutex*> members;
  };

  static Registry& registry() {
    static Registry& all = *[] {
      pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); }, free_all);
      return new Registry;
    }();
    return all;
  }

  static void free_all() {
    for (ForkSafeMutex* member : registry().members) {
      member->abandoned_ |= !member->mutex_.try_lock();
      abandon(member->mutex_);
    }
    registry().mutex.unlock();
  }

  std::mutex mutex_;
  bool abandoned_ = false;
};

}  // namespace tentacl
