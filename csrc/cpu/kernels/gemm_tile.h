// The register tile at the heart of matrix products and convolutions.
#pragma once

#include <span>

#include "cpu/kernels/byte_products.h"
#include "cpu/kernels/requantize.h"

namespace tentacl::cpu::TENTACL_ISA {

// Six rows by four (or two) vectors fill three quarters of the registers with sums, and need fewer
// than one load for every two multiply-adds.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kRegisters == 32 ? 4 : 2;
template <class T>
inline constexpr int kPanelWidth = kTileVectors * kLanes<T>;

// One vector of columns needs more rows than that to hide the latency of its sums.
inline constexpr int kTallRows = 2 * kTileRows;

// int32_t stands for the four bytes of a quantised product, whose results are addressed in bytes.
template <class T>
inline constexpr bool kIsQuantized = std::is_same_v<T, int32_t>;
template <class T>
using ResultOf = std::conditional_t<kIsQuantized<T>, uint8_t, T>;

template <bool kNativeBytes, class V>
TENTACL_INLINE V add_product(V a, V b, V sum) {
  if constexpr (kIsQuantized<Element<V>>) return add_byte_products<kNativeBytes>(a, b, sum);
  if constexpr (!kIsQuantized<Element<V>>) return fma(a, b, sum);
}

// Before a panel of b is filled, since stray subnormal numbers there would slow every
// multiplication.
template <class T>
void clear_spare_lanes(T* panel, int64_t depth, int64_t columns) {
  const int64_t stride = round_up(columns, kLanes<T>);
  for (int64_t k = 1; stride != columns && k <= depth; ++k)
    store(panel + k * stride - kLanes<T>, Vec<T>{});
}

// Some rows of a. Each is made of runs of one length, which need not touch.
template <class T>
struct Rows {
  const T* data;
  int64_t stride;
  int count;
  int64_t run_length;
  std::span<const int64_t> runs = kOneRun;  // Their offsets.

  static constexpr int64_t kOneRun[] = {0};
};

// c = a @ b. Rows of a are read in place, one element at a time, so they need no packing; b is read
// in whole vectors. Both lie along their rows, as does c.
template <class T>
struct Tile {
  Rows<T> a;
  const T* b;
  ResultOf<T>* c;
  int64_t b_stride, c_stride;
  int columns;
  bool accumulates;  // Adds what c holds.
  // Only with the last piece of the depth:
  const T *column_bias, *row_bias;
  bool clamps;
  T low, high;
  int64_t table_stride;  // If quantised, column_bias is in a Requantize table.
  DType result;
  int32_t flip;  // What each word of a is XORed with.
  bool has_native_bytes;
};

template <class T>
void multiply_tile(const Tile<T>& tile);

// c += a @ b for one row of a, over any number of columns of b, which is read in place.
template <class T>
void add_row_product(T* c, const T* a, const T* b, int64_t b_stride, int64_t depth,
                     int64_t columns) {
  constexpr int kAhead = 512 / sizeof(T);
  const auto run = [&](int count) TENTACL_LAMBDA {
    for_each_vector<kLanes<T>>(columns, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
      Vec<T> sum{};
#pragma GCC unroll 4
      for (int k = 0; k < count; ++k) {
        __builtin_prefetch(b + k * b_stride + i + kAhead);
        sum = fma(splat(a[k]), load(b + k * b_stride + i, lanes), sum);
      }
      store(c + i, load(c + i, lanes) + sum, lanes);
    });
  };
  depth == 4 ? run(4) : run(depth);
}

// The sum of the bytes of each row, after the tile's flip.
void sum_rows(const Tile<int32_t>& tile, int32_t* sums);

}  // namespace tentacl::cpu::TENTACL_ISA
