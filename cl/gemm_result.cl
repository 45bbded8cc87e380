// Where a matrix product's results go, and how they are finished: shared by its kernels. Sums have
// the type T, the bias FACTOR and the results STORED. Partial sums are not FINISHED.

typedef PASTE(T, 4) Quad;
#define LANES_OF(type)    \
  union {                 \
    PASTE(type, 4) whole; \
    type lanes[4];        \
  }
typedef LANES_OF(T) Lanes;
typedef LANES_OF(STORED) StoredLanes;
#define EACH_IN_QUAD UNROLL for (int lane = 0; lane < 4; ++lane)

// Three batch axes, then rows and columns.
typedef struct {
  index_t batch[3], row, column;
} Strides;

typedef struct {
  index_t rows, columns, table_stride, accumulates;
  index_t low, high;  // The bits of the floats that a kernel that CLAMPS keeps its results between.
  Divisor inner_batch, middle_batch;
  // With FOLDED_IMAGES the columns run through several images of this many pixels, which lie along
  // the middle batch axis.
  Divisor pixels;
  Strides c, bias;
} Result;

// The results of one batch item.
typedef struct {
  Result result;
  global STORED* c;
  global const FACTOR* bias;
} Target;

INLINE index_t batch_offset(Result result, Strides strides, index_t item) {
  const index_t inner = peel(&item, result.inner_batch), middle = peel(&item, result.middle_batch);
  return item * strides.batch[0] + middle * strides.batch[1] + inner * strides.batch[2];
}

// The arguments for CONSTANT_PARAMETERS.
#if BLOCK
#define CONSTANTS compute_CONSTANTS after_CONSTANTS
#else
#define CONSTANTS compute_CONSTANTS
#endif

#if BIASED
#define BIAS_PARAMETER TENSOR(const FACTOR, bias),
#define BIAS_OF(item) (bias + bias_start + batch_offset(p.result, p.result.bias, item))
#else
#define BIAS_PARAMETER
#define BIAS_OF(item) 0
#endif
#define TARGET_OF(item) \
  {p.result, c + c_start + batch_offset(p.result, p.result.c, item), BIAS_OF(item)}

INLINE global STORED* result_at(Target t, index_t row, index_t column) {
  global STORED* line = t.c + row * t.result.c.row;
  if (!FOLDED_IMAGES) return line + (C_VECTOR ? column : column * t.result.c.column);
  const index_t pixel = peel(&column, t.result.pixels);
  return line + (column * t.result.c.batch[1] + pixel * t.result.c.column);
}

INLINE global const FACTOR* bias_at(Target t, index_t row, index_t column) {
  return t.bias + (BIAS_PER_ROW ? row * t.result.bias.row : column * t.result.bias.column);
}

#define ACCUMULATES (FINISHED && !BLOCK && !QUANTIZED && t.result.accumulates)
#ifndef clamped
#define clamped(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#endif

// From a sum that has its bias.
INLINE STORED finish(Target t, index_t row, index_t column, T sum CONSTANT_PARAMETERS) {
#if QUANTIZED
  return requantize(sum, bias_at(t, row, column), t.result.table_stride);
#elif CLAMPS
  return NARROWED(clamped(sum, as_float((uint)t.result.low), as_float((uint)t.result.high)));
#elif FINISHED
  return NARROWED(compute(0, sum compute_CONSTANTS));
#else
  return sum;
#endif
}

// These take four columns, of which the first must be inside the matrix.
#define IS_INSIDE(lane) (C_VECTOR || column + lane < t.result.columns)

INLINE Quad bias_quad(Target t, index_t row, index_t column) {
  Lanes values;
  EACH_IN_QUAD values.lanes[lane] =
      BIASED && IS_INSIDE(lane) ? WIDENED(*bias_at(t, row, column + lane)) : 0;
  return values.whole;
}

// What the results hold already.
INLINE StoredLanes held_quad(Target t, index_t row, index_t column) {
  StoredLanes held;
  if (C_VECTOR) held.whole = *(global PASTE(STORED, 4)*)result_at(t, row, column);
  if (!C_VECTOR)
    EACH_IN_QUAD held.lanes[lane] = IS_INSIDE(lane) ? *result_at(t, row, column + lane) : 0;
  return held;
}

INLINE Quad widened_quad(StoredLanes held) {
  Lanes values;
  EACH_IN_QUAD values.lanes[lane] = WIDENED(held.lanes[lane]);
  return values.whole;
}

INLINE void finish_quad(Target t, index_t row, index_t column, Quad sums CONSTANT_PARAMETERS) {
  Lanes values;
  values.whole = sums;
  StoredLanes results;
  EACH_IN_QUAD if (IS_INSIDE(lane)) {
    results.lanes[lane] = finish(t, row, column + lane, values.lanes[lane] CONSTANTS);
    if (!C_VECTOR) *result_at(t, row, column + lane) = results.lanes[lane];
  }
  if (C_VECTOR) *(global PASTE(STORED, 4)*)result_at(t, row, column) = results.whole;
}
