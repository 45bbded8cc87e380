// A result too large for the caches is written around them, which spares reading it first.
#pragma once

#include <algorithm>

#include "cpu/backend.h"
#include "cpu/simd.h"
#include "ops/backend.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {

// Whether a kernel should write its result through a Stream.
inline bool is_worth_streaming(const Operand& dst) {
#ifdef __x86_64__
  constexpr int64_t kLeastRowBytes = 512;
  return dst.strides().back() == 1 &&
         (is_forced("store.streamed") ||
          (dst.info.bytes() >= l3_bytes() &&
           dst.shape().back() * size_of(dst.dtype()) >= kLeastRowBytes));
#else
  return is_forced("store.streamed") && dst.strides().back() == 1;
#endif
}

// One task's stores. Other threads see them once this is gone.
class Stream {
 public:
  explicit Stream(bool is_on) : is_on_(is_on) {}
  Stream(const Stream&) = delete;
  ~Stream() {
#ifdef __x86_64__
    if (is_on_) _mm_sfence();
#endif
  }
  explicit operator bool() const { return is_on_; }

  // Stores value_at(i, lanes) for each vector of `count` elements.
  template <class T, class Values>
  TENTACL_INLINE void write(T* to, int64_t count, const Values& value_at) const {
    const auto plainly = [&](int64_t first, int64_t end) TENTACL_LAMBDA {
      for_each_vector<kLanes<T>>(end - first, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
        store(to + first + i, value_at(first + i, lanes), lanes);
      });
    };
    if (!is_on_) return plainly(0, count);
    constexpr int64_t kLine = 64 / sizeof(T);
    const int64_t head = std::min<int64_t>(-uintptr_t(to) % 64 / sizeof(T), count);
    const int64_t end = head + (count - head) / kLine * kLine;
    plainly(0, head);
    for (int64_t i = head; i < end; i += kLanes<T>)
      store_around_caches(to + i, Vec<uint8_t>(value_at(i, AllLanes())));
    plainly(end, count);
  }

  TENTACL_INLINE void copy(void* to, const void* from, int64_t bytes) const {
    write(static_cast<uint8_t*>(to), bytes, [=](int64_t i, auto lanes) TENTACL_LAMBDA {
      return load(static_cast<const uint8_t*>(from) + i, lanes);
    });
  }

 private:
  TENTACL_INLINE static void store_around_caches(void* to, Vec<uint8_t> value) {
#if defined(__AVX512F__)
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), __m512i(value));
#elif defined(__AVX2__)
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), __m256i(value));
#elif defined(__x86_64__)
    _mm_stream_si128(reinterpret_cast<__m128i*>(to), __m128i(value));
#else
    store(static_cast<uint8_t*>(to), value);
#endif
  }

  const bool is_on_;
};

// A kernel that may stream its result.
class StreamingKernel : public Kernel {
 protected:
  explicit StreamingKernel(const Operands& operands, bool is_able = true)
      : result_(operands.size() - 1), streams_(is_able && is_worth_streaming(operands.back())) {
    if (streams_) variants.push_back("store.streamed");
  }

  // Not in place, where each line is in cache already.
  bool streams(const Address* operands) const {
    const auto is_result = [&](Address x) {
      return x.host<void*>() == operands[result_].host<void*>();
    };
    return streams_ && std::none_of(operands, operands + result_, is_result);
  }

  const size_t result_;

 private:
  const bool streams_;
};

}  // namespace tentacl::cpu::TENTACL_ISA
