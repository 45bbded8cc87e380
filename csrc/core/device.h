#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace tentacl {

// A place in a device's memory. `memory` is a pointer on the host and a cl_mem on OpenCL.
struct Address {
  void* memory = nullptr;
  int64_t offset = 0;  // In bytes.

  Address operator+(int64_t bytes) const { return {memory, offset + bytes}; }
  template <class T>
  T* host() const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(memory) + offset);
  }
};

// Shared ownership of one allocation; get() is its Address::memory. It returns to its device's pool
// with its last user.
using Buffer = std::shared_ptr<void>;

struct MemoryStats {
  int64_t live_bytes = 0;
  int64_t pooled_bytes = 0;
};

// Memory and ordering of one device. Devices live until the process ends.
class Device {
 public:
  const std::string id, name, kind;
  const bool is_host;

  virtual Buffer allocate(int64_t bytes) = 0;
  virtual MemoryStats memory_stats() = 0;
  virtual void empty_cache() = 0;

  // Both are ordered with the device's other work, and done with `host` when they return.
  virtual void upload(Address destination, const void* host, int64_t bytes) = 0;
  virtual void download(void* host, Address source, int64_t bytes) = 0;

  virtual void flush() {}
  virtual void sync() {}

 protected:
  Device(std::string id, std::string name, std::string kind, bool is_host)
      : id(std::move(id)), name(std::move(name)), kind(std::move(kind)), is_host(is_host) {}
  virtual ~Device() = default;
};

}  // namespace tentacl
