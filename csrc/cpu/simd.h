// Vectors for kernels that are written once and compiled once per instruction set. TENTACL_ISA
// names the namespace of each build.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define TENTACL_INLINE [[gnu::always_inline]] inline
#define TENTACL_LAMBDA __attribute__((always_inline))

namespace tentacl::cpu::TENTACL_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kVectorBytes = 16, kRegisters = 32;
#else
inline constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
  typedef T unaligned __attribute__((vector_size(N * sizeof(T)), aligned(1), may_alias));
};
template <class T, int N = kLanes<T>>
using Vec = typename VectorOf<T, N>::type;

template <class V>
using Element = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(Element<V>);

// The same bits as another type.
template <class To, class From>
TENTACL_INLINE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

// Calls body(i) for i = 0 ... N - 1, each a compile-time constant, so that arrays of vectors
// indexed by it stay in registers.
template <int N, class Body>
TENTACL_INLINE void unroll(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) TENTACL_LAMBDA {
    (body(std::integral_constant<int, I>()), ...);
  }(std::make_integer_sequence<int, N>());
}

// Lane i of the result is lane Pick(i) of a and b side by side.
template <auto Pick, class V>
TENTACL_INLINE V shuffle(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) TENTACL_LAMBDA {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick(I)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){Pick(I)...});
#endif
  }(std::make_integer_sequence<int, kLanesOf<V>>());
}

template <class T, int N = kLanes<T>>
TENTACL_INLINE Vec<T, N> splat(T value) {
  return value - Vec<T, N>{};  // Unlike adding zero, this keeps -0.0, and so costs nothing.
}

template <class T, int N = kLanes<T>>
TENTACL_INLINE Vec<T, N> load(const T* source) {
  return *reinterpret_cast<const typename VectorOf<T, N>::unaligned*>(source);
}

// One element at any address. Words of four quantised bytes are only as aligned as those bytes.
template <class T>
TENTACL_INLINE T load_one(const T* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class T, class V>
TENTACL_INLINE void store(T* destination, V value) {
  *reinterpret_cast<typename VectorOf<T, kLanesOf<V>>::unaligned*>(destination) = value;
}

#if defined(__AVX512F__)
TENTACL_INLINE uint64_t first_bits(int count) { return _bzhi_u64(~uint64_t(0), count); }
#elif defined(__AVX2__)
TENTACL_INLINE __m256i first_words(int count) {
  return __m256i(Vec<int32_t>{0, 1, 2, 3, 4, 5, 6, 7} < count);
}
#endif

// The first `count` lanes, from 0 to all, and zero in the rest. No other memory is touched.
template <class T, int N = kLanes<T>>
TENTACL_INLINE Vec<T, N> load(const T* source, int count) {
  using V = Vec<T, N>;
#if defined(__AVX512F__)
  const uint64_t mask = first_bits(count * sizeof(T));
  if constexpr (sizeof(V) == 64) return V(_mm512_maskz_loadu_epi8(mask, source));
  if constexpr (sizeof(V) == 32) return V(_mm256_maskz_loadu_epi8(mask, source));
  if constexpr (sizeof(V) == 16) return V(_mm_maskz_loadu_epi8(mask, source));
#elif defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && sizeof(T) >= 4) {
    const __m256i mask = first_words(count * (sizeof(T) / 4));
    return V(_mm256_maskload_epi32(reinterpret_cast<const int*>(source), mask));
  }
#endif
  if (count == N) return load<T, N>(source);
  V value{};
  if constexpr (N <= 4) {
    unroll<N - 1>([&](auto i)
                      TENTACL_LAMBDA { value[int(i)] = i < count ? load_one(source + i) : T(); });
  } else {
    std::memcpy(&value, source, count * sizeof(T));
  }
  return value;
}

template <class T, class V>
TENTACL_INLINE void store(T* destination, V value, int count) {
#if defined(__AVX512F__)
  const uint64_t mask = first_bits(count * sizeof(T));
  if constexpr (sizeof(V) == 64) return _mm512_mask_storeu_epi8(destination, mask, __m512i(value));
  if constexpr (sizeof(V) == 32) return _mm256_mask_storeu_epi8(destination, mask, __m256i(value));
  if constexpr (sizeof(V) == 16) return _mm_mask_storeu_epi8(destination, mask, __m128i(value));
#endif
  // AVX2 has masked stores too, but AMD's processors run them slowly.
  if (count == kLanesOf<V>) return store(destination, value);
  T lanes[kLanesOf<V>];
  store(lanes, value);
  int done = 0;
  unroll<5>([&](auto step) TENTACL_LAMBDA {
    constexpr int piece = kLanesOf<V> >> (step + 1);
    if (count & piece) std::memcpy(destination + done, lanes + done, piece * sizeof(T));
    done += count & piece;
  });
}

// Calls body(index, lanes) for each vector of `count` elements. In the loop, `lanes` is a constant
// that turns the partial loads and stores above into whole ones.
struct AllLanes {};
template <class T, int N = kLanes<T>>
TENTACL_INLINE Vec<T, N> load(const T* source, AllLanes) {
  return load<T, N>(source);
}
template <class T, class V>
TENTACL_INLINE void store(T* destination, V value, AllLanes) {
  store(destination, value);
}
template <int N, class Body>
TENTACL_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + N <= count; index += N) body(index, AllLanes());
  if (index < count) body(index, int(count - index));
}

// Stops the compiler from working out many addresses early, and then spilling them.
template <class T>
TENTACL_INLINE T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// Stops the compiler from loading a value again for each instruction that uses it, and from fusing
// the multiplication that made it with an addition.
template <class V>
TENTACL_INLINE V in_register(V value) {
#ifdef __x86_64__
  asm("" : "+v"(value));
#else
  asm("" : "+w"(value));
#endif
  return value;
}

// a * b + c. Spelled out because compilers choose not to fuse some accumulations.
template <class V>
TENTACL_INLINE V fma(V a, V b, V c) {
  [[maybe_unused]] constexpr bool kFloat = std::is_same_v<V, Vec<float>>;
  [[maybe_unused]] constexpr bool kDouble = std::is_same_v<V, Vec<double>>;
#if defined(__AVX512F__)
  if constexpr (kFloat) return _mm512_fmadd_ps(a, b, c);
  if constexpr (kDouble) return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  if constexpr (kFloat) return _mm256_fmadd_ps(a, b, c);
  if constexpr (kDouble) return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (kFloat) return vfmaq_f32(c, a, b);
  if constexpr (kDouble) return vfmaq_f64(c, a, b);
#endif
  return a * b + c;
}

// Both keep NaN, from either side.
template <class V>
TENTACL_INLINE V maximum(V a, V b) {
  return a != a ? a : a > b ? a : b;
}
template <class V>
TENTACL_INLINE V minimum(V a, V b) {
  return a != a ? a : a < b ? a : b;
}

// Keeps NaN in x; the bounds are never NaN.
template <class V>
TENTACL_INLINE V clamp(V x, V low, V high) {
  x = low > x ? low : x;
  return high < x ? high : x;
}

// Whether any lane of a comparison's result is set.
template <class Mask>
TENTACL_INLINE bool any(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi64_mask(__m512i(mask), __m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(__m256i(mask));
#elif defined(__x86_64__)
  return _mm_movemask_epi8(__m128i(mask));
#else
  return vmaxvq_u32(uint32x4_t(mask));
#endif
}

// 0, 1, 2, ... in lanes as wide as those of V.
template <class V>
TENTACL_INLINE auto lane_numbers() {
  using Mask = decltype(V() < V());
  return []<int... I>(std::integer_sequence<int, I...>)
             TENTACL_LAMBDA { return Mask{I...}; }(std::make_integer_sequence<int, kLanesOf<V>>());
}

// `value` in the first `count` lanes, and `other` in the rest.
template <class V>
TENTACL_INLINE V first_lanes(V value, int count, V other) {
  using Mask = decltype(value < value);
  return lane_numbers<V>() < splat(Element<Mask>(count)) ? value : other;
}
template <class V>
TENTACL_INLINE V first_lanes(V value, AllLanes, V) {
  return value;
}

// Loads integers of 8 or 16 bits into 32-bit lanes.
template <class T, class Lanes>
TENTACL_INLINE Vec<int32_t> load_widened(const T* source, Lanes lanes) {
  using Ints = Vec<int32_t>;
  const auto narrow = load<T, kLanes<int32_t>>(source, lanes);
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, int8_t>)
    return Ints(_mm512_maskz_cvtepi8_epi32(-1, __m128i(narrow)));
  if constexpr (std::is_same_v<T, uint8_t>)
    return Ints(_mm512_maskz_cvtepu8_epi32(-1, __m128i(narrow)));
  if constexpr (std::is_same_v<T, int16_t>)
    return Ints(_mm512_maskz_cvtepi16_epi32(-1, __m256i(narrow)));
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 1) {
    const __m128i bytes = _mm_cvtsi64_si128(bits_as<int64_t>(narrow));
    return Ints(std::is_signed_v<T> ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
  }
  if constexpr (std::is_same_v<T, int16_t>) return Ints(_mm256_cvtepi16_epi32(__m128i(narrow)));
#elif defined(__aarch64__)
  if constexpr (sizeof(T) == 1) {
    const int32x2_t bytes = vdup_n_s32(bits_as<int32_t>(narrow));
    return vmovl_s16(vget_low_s16(std::is_signed_v<T> ? vmovl_s8(int8x8_t(bytes))
                                                      : int16x8_t(vmovl_u8(uint8x8_t(bytes)))));
  }
  if constexpr (std::is_same_v<T, int16_t>) return vmovl_s16(narrow);
  if constexpr (std::is_same_v<T, uint16_t>) return Ints(vmovl_u16(narrow));
#endif
  return __builtin_convertvector(narrow, Ints);
}

// Stores the low bits of each lane.
template <class T, class Lanes>
TENTACL_INLINE void store_narrowed(T* destination, Vec<int32_t> value, Lanes lanes) {
  using Narrow = Vec<T, kLanes<int32_t>>;
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 1)
    return store(destination, Narrow(_mm512_maskz_cvtepi32_epi8(-1, __m512i(value))), lanes);
  if constexpr (sizeof(T) == 2)
    return store(destination, Narrow(_mm512_maskz_cvtepi32_epi16(-1, __m512i(value))), lanes);
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 1) {
    const auto bytes =
        Vec<int32_t>(_mm256_shuffle_epi8(__m256i(value), _mm256_set1_epi32(0x0c080400)));
    return store(destination, Narrow(Vec<int32_t, 2>{bytes[0], bytes[4]}), lanes);
  }
#elif defined(__aarch64__)
  if constexpr (sizeof(T) == 1) {
    const auto bytes = int32x2_t(vqtbl1_u8(uint8x16_t(value), vcreate_u8(0x0c080400)));
    return store(destination, bits_as<Narrow>(int32_t(bytes[0])), lanes);
  }
#endif
  store(destination, __builtin_convertvector(value, Narrow), lanes);
}

// base[offsets], for 32-bit elements. Gather instructions are slower than this on most processors.
template <class T>
TENTACL_INLINE Vec<T> gather(const T* base, const int32_t* offsets) {
  return [&]<int... I>(std::integer_sequence<int, I...>) TENTACL_LAMBDA {
    return Vec<T>{base[offsets[I]]...};
  }(std::make_integer_sequence<int, kLanes<T>>());
}

// Patterns for shuffle().
template <int N>
constexpr int reversed_lane(int i) {
  return N - 1 - i;
}
template <int kDistance>
constexpr int partner(int i) {
  return i ^ kDistance;
}
template <int N, int kBlock, int kFirst>
constexpr int interleaved(int i) {
  return i / kBlock * kBlock + kFirst + i % kBlock / 2 + i % 2 * N;
}
template <int N, int kDistance, int kFirst>
constexpr int exchanged(int i) {
  return kFirst + (i & kDistance ? N + i - kDistance : i);
}

template <int N>
constexpr int every_other_lane(int i) {
  return 2 * i + (2 * i >= N);
}

// source[0], source[2], ... The second load starts a lane early, since the gap after the last
// element may not be ours.
template <class T, int N = kLanes<T>>
TENTACL_INLINE Vec<T> load_every_other(const T* source, AllLanes) {
  return shuffle<every_other_lane<N>>(load(source), load(source + N - 1));
}
template <class T, int N = kLanes<T>>
TENTACL_INLINE Vec<T> load_every_other(const T* source, int count) {
  return shuffle<every_other_lane<N>>(load(source, std::clamp(2 * count - 1, 0, N)),
                                      load(source + N - 1, std::max(2 * count - N, 0)));
}

// Combines all lanes, and leaves the result in each.
template <class V, class Combine>
TENTACL_INLINE V fold_lanes(V value, const Combine& combine) {
  unroll<__builtin_ctz(kLanesOf<V>)>([&](auto step) TENTACL_LAMBDA {
    value = combine(value, shuffle<partner<(kLanesOf<V> >> (step + 1))>>(value, value));
  });
  return value;
}

template <class V>
TENTACL_INLINE Element<V> sum_of_lanes(V value) {
  return fold_lanes(value, [](V a, V b) TENTACL_LAMBDA { return a + b; })[0];
}

// Transposes a square of vectors: first inside each 16-byte block, where shuffles are cheapest, by
// interleaving; then by exchanging whole blocks.
template <class V, int N>
TENTACL_INLINE void transpose(V (&rows)[N]) {
  constexpr int kBlock = 16 / sizeof(Element<V>), kHalf = kBlock / 2;
  unroll<__builtin_ctz(kBlock)>([&](auto) TENTACL_LAMBDA {
    V mixed[N];
    unroll<N / 2>([&](auto pair) TENTACL_LAMBDA {
      constexpr int kFirst = pair / kHalf * kBlock + pair % kHalf;
      mixed[2 * pair] = shuffle<interleaved<N, kBlock, 0>>(rows[kFirst], rows[kFirst + kHalf]);
      mixed[2 * pair + 1] =
          shuffle<interleaved<N, kBlock, kHalf>>(rows[kFirst], rows[kFirst + kHalf]);
    });
    unroll<N>([&](auto i) TENTACL_LAMBDA { rows[i] = mixed[i]; });
  });
  unroll<__builtin_ctz(N / kBlock)>([&](auto step) TENTACL_LAMBDA {
    constexpr int kDistance = kBlock << step;
    unroll<N>([&](auto row) TENTACL_LAMBDA {
      if constexpr (!(row & kDistance)) {
        const V a = rows[row], b = rows[row + kDistance];
        rows[row] = shuffle<exchanged<N, kDistance, 0>>(a, b);
        rows[row + kDistance] = shuffle<exchanged<N, kDistance, kDistance>>(a, b);
      }
    });
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
