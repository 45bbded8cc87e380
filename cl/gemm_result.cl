// Where a matrix product's results go, and their bias: shared by gemm.cl and gemm_sum.cl.

typedef PASTE(T, 4) Quad;
typedef union {
  Quad whole;
  T lanes[4];
} Lanes;

// Three batch axes, then rows and columns.
typedef struct {
  index_t batch[3], row, column;
} Strides;

typedef struct {
  index_t rows, columns, table_stride;
  Divisor inner_batch, middle_batch;
  // With FOLDED_IMAGES the columns run through several images of this many pixels, which lie along
  // the middle batch axis.
  Divisor pixels;
  Strides c, bias;
} Result;

#if QUANTIZED
#define STORED uchar
#else
#define STORED T
#endif

#if BIASED
#define BIAS_PARAMETER TENSOR(const T, bias),
#define BIAS_AT(item, i, j)                                                                    \
  (bias + bias_start + batch_offset(p.result, p.result.bias, item) + (i) * p.result.bias.row + \
   (j) * p.result.bias.column)
#else
#define BIAS_PARAMETER
#endif

// The result at (i, j) of a batch item, from its sum.
#if QUANTIZED
#define FINISH(sum, item, i, j) \
  requantize(sum + *BIAS_AT(item, i, j), BIAS_AT(item, i, j), p.result.table_stride)
#elif BIASED
#define FINISH(sum, item, i, j) compute(0, sum + *BIAS_AT(item, i, j) compute_CONSTANTS)
#else
#define FINISH(sum, item, i, j) compute(0, sum compute_CONSTANTS)
#endif

INLINE index_t batch_offset(Result result, Strides strides, index_t item) {
  const index_t inner = peel(&item, result.inner_batch), middle = peel(&item, result.middle_batch);
  return item * strides.batch[0] + middle * strides.batch[1] + inner * strides.batch[2];
}

INLINE index_t column_offset(Result result, index_t column) {
  if (!FOLDED_IMAGES) return column * result.c.column;
  const index_t pixel = peel(&column, result.pixels);
  return column * result.c.batch[1] + pixel * result.c.column;
}
