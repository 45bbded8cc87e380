// Bilinear resampling. An item makes WIDTH channels of one column in ROWS rows; neighbouring items
// are neighbours in memory: columns if PLANAR, else channels.

typedef struct {
  index_t items, height;
  Divisor bands, width, channels;
  index_t strides[4], result_strides[4];  // Image, y, x, channel.
} Problem;

typedef VECTOR_OF(T) Vector;

kernel void run(TENSOR(const T, image), TENSOR(const int, rows), TENSOR(const T, row_weights),
                TENSOR(const int, columns), TENSOR(const T, column_weights), TENSOR(T, result),
                Problem p) {
  index_t n = get_global_id(0), channel;
  if (n >= p.items) return;
  if (!PLANAR) channel = peel(&n, p.channels) * WIDTH;
  const index_t x = peel(&n, p.width), first_row = peel(&n, p.bands) * ROWS;
  if (PLANAR) channel = peel(&n, p.channels);
  image += image_start + n * p.strides[0] + channel * p.strides[3];
  index_t offsets[2];
  T weights[2];
  UNROLL for (int i = 0; i < 2; ++i) {
    offsets[i] = columns[columns_start + i * p.width.value + x] * p.strides[2];
    weights[i] = column_weights[column_weights_start + i * p.width.value + x];
  }
  Vector sums[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) {
    sums[r] = (Vector)((T)0);
    UNROLL for (int i = 0; i < 2; ++i) {
      const index_t entry = i * p.height + min(first_row + r, p.height - 1);
      global const T* row = image + rows[rows_start + entry] * p.strides[1];
      const Vector blend = *(global const Vector*)(row + offsets[0]) * weights[0] +
                           *(global const Vector*)(row + offsets[1]) * weights[1];
      sums[r] += blend * row_weights[row_weights_start + entry];
    }
  }
  result += result_start + n * p.result_strides[0] + x * p.result_strides[2] +
            channel * p.result_strides[3];
  UNROLL for (int r = 0; r < ROWS; ++r) {
    if (first_row + r < p.height)
      *(global Vector*)(result + (first_row + r) * p.result_strides[1]) = sums[r];
  }
}
