#include "cpu/kernels/gemm_tile.h"

#include <array>

#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

template <class T, int kRows, int kVectors, bool kNativeBytes>
void multiply(const Tile<T>& tile) {
  using V = Vec<T>;
  constexpr int N = kLanes<T>;
  V sums[kRows][kVectors];
  const auto each_sum = [&](const auto& body) TENTACL_LAMBDA {
    unroll<kRows>([&](auto r) TENTACL_LAMBDA {
      unroll<kVectors>([&](auto v) TENTACL_LAMBDA { body(sums[r][v], r, v); });
    });
  };
  each_sum([&](V& sum, int r, int v) TENTACL_LAMBDA {
    sum = V{};
    if (v * sizeof(V) % 64 == 0) __builtin_prefetch(tile.c + r * tile.c_stride + v * N, 1);
  });

  const T *a = tile.a, *b = tile.b;
  const int64_t a_stride = tile.a_stride, b_stride = tile.b_stride;
#pragma GCC unroll 2
  for (const T* end = a + tile.depth; a != end; ++a, b += b_stride) {
    V row[kVectors];
    unroll<kVectors>([&](auto v) TENTACL_LAMBDA { row[v] = load(b + v * N); });
    each_sum([&](V& sum, int r, int v) TENTACL_LAMBDA {
      sum = add_product<kNativeBytes>(splat(a[r * a_stride]), row[v], sum);
    });
  }

  ResultOf<T>* const c = tile.c;
  const int64_t c_stride = tile.c_stride;
  const int last_lanes = tile.columns - (kVectors - 1) * N;
  const auto lanes_of = [&](auto v) TENTACL_LAMBDA {
    if constexpr (v < kVectors - 1) return AllLanes();
    if constexpr (v == kVectors - 1) return last_lanes;
  };
  if (tile.column_bias) {
    each_sum([&](V& sum, int, auto v)
                 TENTACL_LAMBDA { sum += load(tile.column_bias + v * N, lanes_of(v)); });
  }
  if constexpr (kIsQuantized<T>) {
    unroll<kVectors>([&](auto v) TENTACL_LAMBDA {
      const Requantizer requantizer(tile.column_bias + v * N, tile.table_stride, lanes_of(v));
      unroll<kRows>([&](int r) TENTACL_LAMBDA {
        requantizer.store(c + r * c_stride + v * N, sums[r][v], lanes_of(v));
      });
    });
  } else {
    if (tile.accumulates) {
      each_sum([&](V& sum, int r, auto v)
                   TENTACL_LAMBDA { sum += load(c + r * c_stride + v * N, lanes_of(v)); });
    }
    if (tile.row_bias)
      each_sum([&](V& sum, int r, int) TENTACL_LAMBDA { sum += tile.row_bias[r]; });
    if (std::is_floating_point_v<T> && tile.clamps) {
      const V low = splat(tile.low), high = splat(tile.high);
      each_sum([&](V& sum, int, int) TENTACL_LAMBDA { sum = clamp(sum, low, high); });
    }
    each_sum([&](V& sum, int r, auto v)
                 TENTACL_LAMBDA { store(c + r * c_stride + v * N, sum, lanes_of(v)); });
  }
}

template <class T, bool kNativeBytes>
void multiply_any_size(const Tile<T>& tile, int rows) {
  static constexpr auto kBySize = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{multiply<T, I / kTileVectors + 1, I % kTileVectors + 1, kNativeBytes>...};
  }(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  kBySize[(rows - 1) * kTileVectors + (tile.columns - 1) / kLanes<T>](tile);
}

}  // namespace

template <class T>
void multiply_tile(const Tile<T>& tile, int rows) {
  if constexpr (kIsQuantized<T> && kVectorBytes == 64) {
    if (tile.has_vnni) return multiply_any_size<T, true>(tile, rows);
  }
  multiply_any_size<T, false>(tile, rows);
}

bool has_vnni() {
#ifdef __AVX512F__
  return __builtin_cpu_supports("avx512vnni") && !is_forced("bytes.widened");
#else
  return false;
#endif
}

template void multiply_tile(const Tile<float>&, int);
template void multiply_tile(const Tile<double>&, int);
template void multiply_tile(const Tile<uint32_t>&, int);
template void multiply_tile(const Tile<uint64_t>&, int);
template void multiply_tile(const Tile<int32_t>&, int);

}  // namespace tentacl::cpu::TENTACL_ISA
