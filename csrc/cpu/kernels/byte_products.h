// Sums of products of bytes, in each instruction set.
#pragma once

#include "cpu/simd.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {

// Whether this build has kernels for an instruction that sums four products of bytes: AVX-512 VNNI,
// or Arm's dot product.
#if defined(__AVX512F__) || defined(__ARM_FEATURE_DOTPROD)
inline constexpr bool kBuildsNativeBytes = true;
#else
inline constexpr bool kBuildsNativeBytes = false;
#endif

// Whether this processor has it, and the kernels being made are to use it.
inline bool has_native_bytes() {
#ifdef __AVX512F__
  if (!__builtin_cpu_supports("avx512vnni")) return false;
#endif
  return kBuildsNativeBytes && !is_forced("bytes.widened");
}

#ifdef __x86_64__

// sum + the dot products of pairs of int16. Not all processors of the AVX-512 build have VNNI, so
// its instructions are spelled out, and only where kNative asks for them.
template <bool kNative>
TENTACL_INLINE Vec<int32_t> add_short_products(Vec<int32_t> a, Vec<int32_t> b, Vec<int32_t> sum) {
  if constexpr (kNative) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#if defined(__AVX512F__)
  return sum + Vec<int32_t>(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return sum + Vec<int32_t>(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
  return sum + Vec<int32_t>(_mm_madd_epi16(__m128i(a), __m128i(b)));
#endif
}

#endif

// sum + the dot products of four bytes of a with four signed bytes of b. Those of a have a sign if
// kSignedBytes.
template <bool kNative>
TENTACL_INLINE Vec<int32_t> add_byte_products(Vec<int32_t> a, Vec<int32_t> b, Vec<int32_t> sum) {
  using Shorts = Vec<int16_t>;
  const auto even = [](Vec<int32_t> bytes) TENTACL_LAMBDA { return Shorts(bytes) << 8 >> 8; };
  const auto odd = [](Vec<int32_t> bytes) TENTACL_LAMBDA { return Shorts(bytes) >> 8; };
#ifdef __x86_64__
  if constexpr (kNative) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  sum = add_short_products<false>(Vec<int32_t>(Shorts(a) & 0xff), Vec<int32_t>(even(b)), sum);
  return add_short_products<false>(Vec<int32_t>(Vec<uint16_t>(a) >> 8), Vec<int32_t>(odd(b)), sum);
#else
#ifdef __ARM_FEATURE_DOTPROD
  if constexpr (kNative) return vdotq_s32(sum, int8x16_t(a), int8x16_t(b));
#endif
  // Products of bytes fit in 16 bits.
  return vpadalq_s16(vpadalq_s16(sum, even(a) * even(b)), odd(a) * odd(b));
#endif
}

// sum + the four bytes of each lane, as int8_t or uint8_t.
template <class Byte>
TENTACL_INLINE Vec<int32_t> add_bytes(Vec<int32_t> bytes, Vec<int32_t> sum) {
#ifdef __x86_64__
  const Vec<int32_t> ones = splat(0x01010101);
  return std::is_signed_v<Byte> ? add_byte_products<false>(ones, bytes, sum)
                                : add_byte_products<false>(bytes, ones, sum);
#else
  return vpadalq_s16(sum, std::is_signed_v<Byte> ? vpaddlq_s8(int8x16_t(bytes))
                                                 : int16x8_t(vpaddlq_u8(uint8x16_t(bytes))));
#endif
}

// A word with the low byte of `value` in each of its four.
inline int32_t four_of(int32_t value) { return uint8_t(value) * 0x01010101u; }

}  // namespace tentacl::cpu::TENTACL_ISA
