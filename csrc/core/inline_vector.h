#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <type_traits>

namespace tentacl {

// A vector whose first N items live in the object, so that a usual call allocates nothing.
template <class T, size_t N>
class InlineVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  InlineVector() {}  // User-provided, so that `InlineVector{}` does not zero the storage.
  InlineVector(const InlineVector& other) { append(other.data(), other.size()); }
  InlineVector& operator=(const InlineVector&) = delete;

  // Adds `count` uninitialised items and returns the first.
  T* extend(size_t count) {
    if (size_ + count > capacity_) [[unlikely]]
      grow(2 * (size_ + count));
    size_ += count;
    return data_ + size_ - count;
  }
  void append(const T* items, size_t count) { std::copy_n(items, count, extend(count)); }
  void push_back(const T& item) { *extend(1) = item; }
  void truncate(size_t size) { size_ = size; }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }

 private:
  [[gnu::noinline]] void grow(size_t capacity) {
    std::unique_ptr<std::byte[]> heap(new std::byte[capacity * sizeof(T)]);
    std::memcpy(heap.get(), data_, size_ * sizeof(T));
    heap_ = std::move(heap);
    data_ = reinterpret_cast<T*>(heap_.get());
    capacity_ = capacity;
  }

  alignas(T) std::byte storage_[N * sizeof(T)];
  std::unique_ptr<std::byte[]> heap_;
  T* data_ = reinterpret_cast<T*>(storage_);
  size_t size_ = 0;
  size_t capacity_ = N;
};

}  // namespace tentacl
