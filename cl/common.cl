// The start of every program. The host defines WIDE_INDEX, HAS_INT64 and HAS_FLOAT64 before it, and
// steps.cl and its elementwise functions follow.

#if HAS_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))
// Some drivers print warnings even with -w, such as where they decline to unroll a loop.
#pragma clang diagnostic ignored "-Weverything"
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

#if WIDE_INDEX
typedef long index_t;
typedef ulong unsigned_index_t;
#else
typedef int index_t;
typedef uint unsigned_index_t;
#endif

// A tensor is a buffer and the position of its first element there.
#if HAS_INT64
#define TENSOR(type, name) global type *name, long name##_start
#else
#define TENSOR(type, name) global type *name, int name##_start
#endif

// Integer division is slow on GPUs, so the host prepares a multiplication that replaces it.
typedef struct {
  index_t value, multiplier, shift;
} Divisor;

// For n >= 0.
INLINE index_t quotient(index_t n, Divisor d) {
#if WIDE_INDEX
  return n / d.value;
#else
  return (mul_hi((uint)n, (uint)d.multiplier) + (uint)n) >> d.shift;
#endif
}

// Returns *n % d, and leaves *n / d.
INLINE index_t peel(index_t* n, Divisor d) {
  const index_t rest = quotient(*n, d), remainder = *n - rest * d.value;
  *n = rest;
  return remainder;
}

// How a window slides along one axis of an image, whose pixels are `pitch` apart there.
typedef struct {
  Divisor output, taps;
  index_t input, stride, dilation, pad_before, pad_after, pitch;
} Axis;

INLINE bool is_inside(index_t position, Axis axis) {
  return (unsigned_index_t)position < (unsigned_index_t)axis.input;
}

// WIDTH elements of a type as one value, and as a union of that value and its lanes.
#if !defined(WIDTH) || WIDTH == 1
#define VECTOR_OF(type) type
#else
#define VECTOR_OF(type) PASTE(type, WIDTH)
#endif
#define RUN_OF(type)       \
  union {                  \
    VECTOR_OF(type) whole; \
    type lanes[WIDTH];     \
  }
#define EACH_LANE UNROLL for (int lane = 0; lane < WIDTH; ++lane)
