#include "cpu/kernels/gemm_tile.h"
#include "cpu/kernels/byte_products.h"

#include <array>

#include "cpu/backend.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// The word at `from` in every lane, XORed with `flip`.
template <bool kNativeBytes>
TENTACL_INLINE Vec<int32_t> flipped(const int32_t* from, [[maybe_unused]] Vec<int32_t> flip) {
#ifdef __x86_64__
  // Left alone, GCC flips the word before the broadcast, which then cannot be a plain load.
  if constexpr (!kNativeBytes) return in_register(splat(load_one(from))) ^ flip;
  Vec<int32_t> word;
  if constexpr (kNativeBytes)
    asm("vpxord %2%{1to16%}, %1, %0"
        : "=v"(word)
        : "v"(flip), "m"(*reinterpret_cast<const char (*)[4]>(from)));
  return word;
#else
  return splat(load_one(from));  // Signed bytes are never flipped.
#endif
}

template <class T, int kRows, int kVectors, bool kNativeBytes>
TENTACL_INLINE void multiply_rows(const Tile<T>& tile, int64_t first) {
  using V = Vec<T>;
  constexpr int N = kLanes<T>;
  V sums[kRows][kVectors];
  const auto each_sum = [&](const auto& body) TENTACL_LAMBDA {
    unroll<kRows>([&](auto r) TENTACL_LAMBDA {
      unroll<kVectors>([&](auto v) TENTACL_LAMBDA { body(sums[r][v], r, v); });
    });
  };
  const auto each_row_of_c = [&](const auto& body) TENTACL_LAMBDA {
    const int64_t stride = tile.c_stride;
    ResultOf<T>* c = opaque(tile.c) + first * stride;
    unroll<kRows>([&](auto r) TENTACL_LAMBDA {
      body(c, r);
      c = opaque(c + stride);
    });
  };
  const int last_lanes = tile.columns - (kVectors - 1) * N;
  const auto lanes_of = [&](auto v) TENTACL_LAMBDA {
    if constexpr (v < kVectors - 1) return AllLanes();
    if constexpr (v == kVectors - 1) return last_lanes;
  };
  const auto each_result = [&](const auto& body) TENTACL_LAMBDA {
    each_row_of_c([&](ResultOf<T>* c, auto r) TENTACL_LAMBDA {
      unroll<kVectors>([&](auto v) TENTACL_LAMBDA { body(sums[r][v], c + v * N, lanes_of(v)); });
    });
  };
  if constexpr (kIsQuantized<T>) {
    each_sum([&](V& sum, int, auto v)
                 TENTACL_LAMBDA { sum = load(tile.column_bias + v * N, lanes_of(v)); });
  } else {
    each_sum([&](V& sum, int, int) TENTACL_LAMBDA { sum = V{}; });
    each_row_of_c([&](T* c, int) TENTACL_LAMBDA {
      unroll<ceil_div(kVectors * sizeof(V), 64)>(
          [&](int line) TENTACL_LAMBDA { __builtin_prefetch(c + line * 64 / sizeof(T), 1); });
    });
  }

#ifdef __x86_64__
  constexpr int kGroup =
      3;  // An instruction can address three rows from one pointer and the stride.
#else
  constexpr int kGroup = 1;  // A load into every lane takes no offset.
#endif
  constexpr int kGroups = ceil_div(kRows, kGroup);
  const T* b = tile.b;
  const int64_t a_stride = tile.a.stride, b_stride = tile.b_stride;
  [[maybe_unused]] const Vec<int32_t> flip = splat(tile.flip);
  for (const int64_t run : tile.a.runs) {
    const T* a[kGroups];
    a[0] = tile.a.data + first * a_stride + run;
    unroll<kGroups - 1>([&](int g) TENTACL_LAMBDA { a[g + 1] = opaque(a[g] + kGroup * a_stride); });
    for (const T* end = a[0] + tile.a.run_length; a[0] != end; b += b_stride) {
      V row[kVectors];
      unroll<kVectors>([&](auto v) TENTACL_LAMBDA { row[v] = load(b + v * N); });
      unroll<kRows>([&](auto r) TENTACL_LAMBDA {
        const T* from = a[r / kGroup] + r % kGroup * a_stride;
        V x;
        if constexpr (kIsQuantized<T>) x = flipped<kNativeBytes>(from, flip);
        if constexpr (!kIsQuantized<T>) x = splat(*from);
        unroll<kVectors>([&](auto v) TENTACL_LAMBDA {
          sums[r][v] = add_product<kNativeBytes>(x, row[v], sums[r][v]);
        });
      });
      unroll<kGroups>([&](int g) TENTACL_LAMBDA { a[g] = opaque(a[g] + 1); });
    }
  }

  if (!kIsQuantized<T> && tile.column_bias) {
    each_sum([&](V& sum, int, auto v)
                 TENTACL_LAMBDA { sum += load(tile.column_bias + v * N, lanes_of(v)); });
  }
  if (tile.row_bias)
    each_sum([&](V& sum, int r, int) TENTACL_LAMBDA { sum += tile.row_bias[first + r]; });
  if constexpr (kIsQuantized<T>) {
    const bool is_real = tile.result == DType::Float32;
    const bool is_wide = is_real || tile.result == DType::Int32;
    unroll<kVectors>([&](auto v) TENTACL_LAMBDA {
      const Requantizer requantizer(tile.column_bias + v * N, tile.table_stride, lanes_of(v));
      if (is_wide) {
        return each_row_of_c([&](uint8_t* c, int r) TENTACL_LAMBDA {
          requantizer.store_wide(c + v * N * 4, sums[r][v], lanes_of(v), is_real);
        });
      }
      each_row_of_c([&](uint8_t* c, int r)
                        TENTACL_LAMBDA { requantizer.store(c + v * N, sums[r][v], lanes_of(v)); });
    });
  } else {
    if (tile.accumulates)
      each_result([](V& sum, T* c, auto lanes) TENTACL_LAMBDA { sum += load(c, lanes); });
    if (std::is_floating_point_v<T> && tile.clamps) {
      const V low = splat(tile.low), high = splat(tile.high);
      each_sum([&](V& sum, int, int) TENTACL_LAMBDA { sum = clamp(sum, low, high); });
    }
    each_result([](V& sum, T* c, auto lanes) TENTACL_LAMBDA { store(c, sum, lanes); });
  }
}

template <class T, int kRows, int kVectors, bool kNativeBytes>
void multiply(const Tile<T>& tile, int first, int end) {
  for (; first < end; first += kRows) multiply_rows<T, kRows, kVectors, kNativeBytes>(tile, first);
}

// The rows are dealt evenly, since middling tiles beat whole ones and a sliver.
template <int kMost, class T, class Function>
TENTACL_INLINE void multiply_evenly(const Tile<T>& tile, const Function* by_rows) {
  const unsigned count = tile.a.count, tiles = (count + kMost - 1) / kMost;
  if (tiles == 1 || count % kMost == 0)
    return by_rows[(tiles == 1 ? count : kMost) - 1](tile, 0, count);
  const unsigned rows = count / tiles, taller = count % tiles * (rows + 1);
  if (taller) by_rows[rows](tile, 0, taller);
  by_rows[rows - 1](tile, taller, count);
}

template <class T, bool kNativeBytes>
void multiply_any_size(const Tile<T>& tile) {
  const int last_vector = (tile.columns - 1) / kLanes<T>;
  if constexpr (std::is_same_v<T, float> || kNativeBytes) {
    static constexpr auto kTall = []<int... I>(std::integer_sequence<int, I...>) {
      return std::array{multiply<T, I + 1, 1, kNativeBytes>...};
    }(std::make_integer_sequence<int, kTallRows>());
    if (last_vector == 0) return multiply_evenly<kTallRows>(tile, kTall.data());
  }
  static constexpr auto kBySize = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{multiply<T, I % kTileRows + 1, I / kTileRows + 1, kNativeBytes>...};
  }(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  multiply_evenly<kTileRows>(tile, &kBySize[last_vector * kTileRows]);
}

}  // namespace

template <class T>
void multiply_tile(const Tile<T>& tile) {
  if constexpr (kIsQuantized<T> && kBuildsNativeBytes) {
    if (tile.has_native_bytes) return multiply_any_size<T, true>(tile);
  }
  multiply_any_size<T, false>(tile);
}

void sum_rows(const Tile<int32_t>& tile, int32_t* sums) {
  using V = Vec<int32_t>;
  using Byte = std::conditional_t<kSignedBytes, int8_t, uint8_t>;
  for (int row = 0; row < tile.a.count; ++row) {
    V total = {};
    for (const int64_t run : tile.a.runs) {
      const int32_t* from = tile.a.data + row * tile.a.stride + run;
      for_each_vector<kLanes<int32_t>>(tile.a.run_length, [&](int64_t i,
                                                              auto lanes) TENTACL_LAMBDA {
        total = add_bytes<Byte>(first_lanes(load(from + i, lanes) ^ tile.flip, lanes, V{}), total);
      });
    }
    sums[row] = sum_of_lanes(total);
  }
}

template void multiply_tile(const Tile<float>&);
template void multiply_tile(const Tile<double>&);
template void multiply_tile(const Tile<uint32_t>&);
template void multiply_tile(const Tile<uint64_t>&);
template void multiply_tile(const Tile<int32_t>&);

}  // namespace tentacl::cpu::TENTACL_ISA
