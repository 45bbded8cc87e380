// Strided two-dimensional copies: the one place where elements are gathered, repeated or
// transposed.
#pragma once

#include "cpu/simd.h"

namespace tentacl::cpu::TENTACL_ISA {

// Strides count elements.
template <class T>
struct Block {
  T* data;
  int64_t row_stride, column_stride;
};

void copy_block(int element_size, Block<void> to, Block<const void> from, int64_t rows,
                int64_t columns);

template <class T>
void copy_block(Block<T> to, Block<const T> from, int64_t rows, int64_t columns) {
  copy_block(sizeof(T), {to.data, to.row_stride, to.column_stride},
             {from.data, from.row_stride, from.column_stride}, rows, columns);
}

template <class T>
TENTACL_INLINE void fill(T* to, T value, int64_t count) {
  for_each_vector<kLanes<T>>(
      count, [&](int64_t i, auto lanes) TENTACL_LAMBDA { store(to + i, splat(value), lanes); });
}

template <class T>
TENTACL_INLINE void copy_row(T* to, const T* from, int64_t count) {
  for_each_vector<kLanes<T>>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
    store(to + i, load(from + i, lanes), lanes);
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
