#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <ostream>

#include "core/arithmetic.h"
#include "core/error.h"

namespace tentacl {

inline constexpr int kMaxRank = 12;

// A shape, a list of strides or an order of axes.
class Dims {
 public:
  Dims() {}  // User-provided, so that the unused values are never zeroed.
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  Dims(const int64_t* first, const int64_t* last) {
    for (; first != last; ++first) push_back(*first);
  }
  static Dims range(int size) {
    Dims dims;
    while (dims.size() < size) dims.push_back(dims.size());
    return dims;
  }
  static Dims filled(int size, int64_t value) {
    Dims dims;
    while (dims.size() < size) dims.push_back(value);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return values_; }
  int64_t* end() { return values_ + size_; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }
  int64_t& operator[](int i) { return values_[i]; }
  int64_t operator[](int i) const { return values_[i]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }

  void push_back(int64_t value) {
    require(size_ < kMaxRank, "a tensor has at most ", kMaxRank, " dimensions");
    values_[size_++] = value;
  }
  // To at most kMaxRank; new values are undefined.
  void resize(int size) { size_ = size; }
  void insert(int position, int64_t value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(int position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    --size_;
  }
  Dims with(int position, int64_t value) const {
    Dims changed = *this;
    changed[position] = value;
    return changed;
  }
  Dims from(int position) const { return Dims(begin() + position, end()); }
  friend Dims operator+(Dims a, const Dims& b) {
    for (const int64_t value : b) a.push_back(value);
    return a;
  }
  Dims first(int count) const { return Dims(begin(), begin() + count); }

  int64_t product() const {
    int64_t product = 1;
    for (int64_t value : *this) product = checked_multiply(product, value);
    return product;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
    return stream << "(" << join(dims) << (dims.size() == 1 ? ",)" : ")");
  }

 private:
  int size_ = 0;
  int64_t values_[kMaxRank];
};

}  // namespace tentacl
