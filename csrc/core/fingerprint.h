#pragma once

#include <compare>
#include <cstdint>
#include <ranges>

namespace tentacl {

// A 128-bit digest of a sequence of integers: wide enough to stand for the sequence itself.
struct Fingerprint {
  uint64_t low = 0, high = 0;

  // Takes integers, enumerators, pointers, other fingerprints, and ranges of any of these.
  template <class... Parts>
  Fingerprint& add(const Parts&... parts) {
    (absorb(parts), ...);
    return *this;
  }

  friend auto operator<=>(const Fingerprint&, const Fingerprint&) = default;

 private:
  // SplitMix64's finaliser.
  static uint64_t scrambled(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  void absorb(const Fingerprint& other) { add(other.low, other.high); }
  template <class Part>
  void absorb(const Part& part) {
    if constexpr (std::ranges::range<Part>) {
      absorb(part.end() - part.begin());
      for (const auto& item : part) absorb(item);
    } else {
      low = scrambled(low + (uint64_t)part + 0x9e3779b97f4a7c15) ^ high;
      high = scrambled(high + low);
    }
  }
};

}  // namespace tentacl
