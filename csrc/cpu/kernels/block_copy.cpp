#include "cpu/kernels/block_copy.h"

#include <algorithm>

#include "cpu/kernels/kernels.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// Narrow elements are shuffled in 16-byte vectors, so that a square fits in the registers.
template <class T>
constexpr int kSquare = sizeof(T) < 4 ? 16 / sizeof(T) : kLanes<T>;

// `from` has its rows next to each other, and `to` its columns.
template <class T>
void transpose_block(Block<T> to, Block<const T> from, int64_t rows, int64_t columns) {
  constexpr int N = kSquare<T>;
  for (int64_t column = 0; column < columns; column += N) {
    for (int64_t row = 0; row < rows; row += N) {
      const T* source = from.data + row + column * from.column_stride;
      T* destination = to.data + row * to.row_stride + column;
      const int height = std::min<int64_t>(rows - row, N);
      const int width = std::min<int64_t>(columns - column, N);
      Vec<T, N> square[N];
      if (height == N && width == N) {
        unroll<N>([&](auto i) TENTACL_LAMBDA {
          square[i] = load<T, N>(source);
          source += from.column_stride;
        });
        transpose(square);
        unroll<N>([&](auto i) TENTACL_LAMBDA {
          store(destination, square[i]);
          destination += to.row_stride;
        });
        continue;
      }
      for (int i = 0; i < N; ++i) {
        square[i] = i < width ? load<T, N>(source + i * from.column_stride, height) : Vec<T, N>{};
      }
      transpose(square);
      for (int i = 0; i < height; ++i) store(destination + i * to.row_stride, square[i], width);
    }
  }
}

// Adds the lanes that come from vector kPart, given the first vector or those found so far.
template <int N, int kStride, int kPart>
constexpr int spaced_lane(int i) {
  const int part = i * kStride / N;
  return part == kPart ? N + i * kStride % N : kPart == 1 && part == 0 ? i * kStride : i;
}

template <int kStride, class T>
TENTACL_INLINE void copy_spaced(T* to, const T* from, int64_t count) {
  constexpr int N = kSquare<T>;
  const auto picked = [&](const auto& part) TENTACL_LAMBDA {
    Vec<T, N> result = part(0);
    unroll<kStride - 1>([&](auto j) TENTACL_LAMBDA {
      result = shuffle<spaced_lane<N, kStride, j + 1>>(result, part(j + 1));
    });
    return result;
  };
  for (; count > N; count -= N, to += N, from += kStride * N) {
    // What is gathered is worked on next, and memory would be idle meanwhile.
    constexpr int kAhead = 4096 / sizeof(T);
    unroll<ceil_div(kStride * N * sizeof(T), 64)>([&](int line) TENTACL_LAMBDA {
      __builtin_prefetch(from + kAhead + line * 64 / sizeof(T), 0, 2);
    });
    store(to, picked([&](int j) TENTACL_LAMBDA { return load<T, N>(from + j * N); }));
  }
  const int reach = kStride * (count - 1) + 1;  // The gap after the last element is not ours.
  store(to, picked([&](int j) TENTACL_LAMBDA {
          return reach > j * N ? load<T, N>(from + j * N, std::min(reach - j * N, N)) : Vec<T, N>{};
        }),
        count);
}

template <class T>
TENTACL_INLINE void copy_reversed(T* to, const T* from, int64_t count) {
  constexpr int N = kSquare<T>;
  int64_t i = 0;
  for (; i + N <= count; i += N) {
    const auto value = load<T, N>(from - i - (N - 1));
    store(to + i, shuffle<reversed_lane<N>>(value, value));
  }
  for (; i < count; ++i) std::memcpy(to + i, from - i, sizeof(T));
}

// Adds the lanes of output vector kPart that come from plane kPlane, as spaced_lane does.
template <int N, int kPlanes, int kPart, int kPlane>
constexpr int woven_lane(int i) {
  const int plane = (kPart * N + i) % kPlanes, lane = (kPart * N + i) / kPlanes;
  return plane == kPlane ? N + lane : kPlane == 1 && plane == 0 ? lane : i;
}

// The reverse of copy_spaced, for every plane at once: an image becomes channels-last.
template <int kPlanes, class T>
void weave(T* to, const T* from, int64_t plane_stride, int64_t count) {
  constexpr int N = kSquare<T>;
  for (; count >= N; count -= N, from += N, to += kPlanes * N) {
    Vec<T, N> planes[kPlanes];
    unroll<kPlanes>([&](auto j)
                        TENTACL_LAMBDA { planes[j] = load<T, N>(from + j * plane_stride); });
    unroll<kPlanes>([&](auto part) TENTACL_LAMBDA {
      Vec<T, N> result = planes[0];
      unroll<kPlanes - 1>([&](auto j) TENTACL_LAMBDA {
        result = shuffle<woven_lane<N, kPlanes, part, j + 1>>(result, planes[j + 1]);
      });
      store(to + part * N, result);
    });
  }
  for (int64_t i = 0; i < count * kPlanes; ++i)
    to[i] = load_one(from + i % kPlanes * plane_stride + i / kPlanes);
}

// Pixels of three bytes into words, whose fourth bytes stay as they are. Returns how many it did.
int64_t spread_pixels([[maybe_unused]] void* to, [[maybe_unused]] const void* from,
                      [[maybe_unused]] int64_t count) {
  int64_t done = 0;
#ifdef __AVX512F__
  const Vec<int32_t> words{0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0};
  const __m512i bytes = _mm512_set4_epi32(0x0b0a09, 0x080706, 0x050403, 0x020100);
  for (; done + 16 <= count; done += 16) {
    const auto pixels = Vec<int32_t>(load(static_cast<const uint8_t*>(from) + 3 * done, 48));
    const __m512i blocks = _mm512_maskz_permutexvar_epi32(-1, __m512i(words), __m512i(pixels));
    _mm512_mask_storeu_epi8(static_cast<uint8_t*>(to) + 4 * done, 0x7777777777777777,
                            _mm512_shuffle_epi8(blocks, bytes));
  }
#endif
  return done;
}

// A row of kBytes to twice that is two moves, which may overlap.
template <int kBytes>
TENTACL_INLINE void copy_short(void* to, const void* from, int64_t bytes) {
  std::memcpy(to, from, kBytes);
  std::memcpy(static_cast<std::byte*>(to) + bytes - kBytes,
              static_cast<const std::byte*>(from) + bytes - kBytes, kBytes);
}

template <class T>
void copy_typed(Block<T> to, Block<const T> from, int64_t rows, int64_t columns) {
  constexpr int64_t kShort = 4;  // Rows below this length are not worth a vector.
  const bool weaves_rows =
      to.row_stride == 1 && to.column_stride == rows && from.column_stride == 1;
  if (weaves_rows || (to.column_stride == 1 && to.row_stride == columns && from.row_stride == 1)) {
    const int64_t stride = weaves_rows ? from.row_stride : from.column_stride;
    const int64_t planes = weaves_rows ? rows : columns, count = weaves_rows ? columns : rows;
    if (planes == 2) return weave<2>(to.data, from.data, stride, count);
    if (planes == 3) return weave<3>(to.data, from.data, stride, count);
    if (planes == 4) return weave<4>(to.data, from.data, stride, count);
  }
  if (rows > 1 && (columns == 1 || (to.column_stride != 1 && to.row_stride == 1) ||
                   (columns < kShort && rows > columns && from.column_stride != 1))) {
    std::swap(rows, columns);
    std::swap(to.row_stride, to.column_stride);
    std::swap(from.row_stride, from.column_stride);
  }
  const auto each_row = [&](const auto& copy) TENTACL_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) {
      copy(to.data + row * to.row_stride, from.data + row * from.row_stride);
    }
  };
  if (to.column_stride == 1) {
    const int64_t bytes = columns * sizeof(T);
    switch (from.column_stride) {
      case 1:
        if (bytes == 3 && from.row_stride == 3 && to.row_stride == 4) {
          const int64_t done = spread_pixels(to.data, from.data, rows);
          to.data += 4 * done, from.data += 3 * done, rows -= done;
        }
        if (bytes >= 2 && bytes <= 4)
          return each_row([&](T* a, const T* b) TENTACL_LAMBDA { copy_short<2>(a, b, bytes); });
        if (bytes > 4 && bytes <= 8)
          return each_row([&](T* a, const T* b) TENTACL_LAMBDA { copy_short<4>(a, b, bytes); });
        if (bytes > 8 && bytes <= 16)
          return each_row([&](T* a, const T* b) TENTACL_LAMBDA { copy_short<8>(a, b, bytes); });
        return each_row([&](T* a, const T* b) TENTACL_LAMBDA { copy_row(a, b, columns); });
      case 0:
        return each_row([&](T* a, const T* b) TENTACL_LAMBDA { fill(a, load_one(b), columns); });
      case 2:
        return each_row([&](T* a, const T* b) TENTACL_LAMBDA { copy_spaced<2>(a, b, columns); });
      case 3:
        return each_row([&](T* a, const T* b) TENTACL_LAMBDA { copy_spaced<3>(a, b, columns); });
      case 4:
        return each_row([&](T* a, const T* b) TENTACL_LAMBDA { copy_spaced<4>(a, b, columns); });
      case -1:
        return each_row([&](T* a, const T* b) TENTACL_LAMBDA { copy_reversed(a, b, columns); });
    }
    if (from.row_stride == 1 && rows >= kShort) return transpose_block(to, from, rows, columns);
  }
  each_row([&](T* a, const T* b) TENTACL_LAMBDA {
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i)
      a[i * to.column_stride] = load_one(b + i * from.column_stride);
  });
}

}  // namespace

void copy_block(int element_size, Block<void> to, Block<const void> from, int64_t rows,
                int64_t columns) {
  if (rows <= 0 || columns <= 0) return;
  with_sized_type(element_size, [&]<class T>(T) {
    copy_typed<T>({static_cast<T*>(to.data), to.row_stride, to.column_stride},
                  {static_cast<const T*>(from.data), from.row_stride, from.column_stride}, rows,
                  columns);
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
