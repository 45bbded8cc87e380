// Bilinear resampling. An item goes down ROWS rows, making WIDTH neighbours in memory: columns if
// PLANAR, else channels. It keeps the two input rows that it has blended, for the next output row.

typedef struct {
  index_t items, height, width;
  Divisor bands, columns, channels;
  index_t strides[4], result_strides[4];  // Image, y, x, channel.
} Problem;

typedef VECTOR_OF(T) Vector;

// The two columns that each lane reads.
typedef struct {
  index_t offsets[2][WIDTH];
  RUN_OF(T) weights[2];
} Taps;

INLINE Vector blend(global const T* row, const Taps* taps) {
  RUN_OF(T) values[2];
  UNROLL for (int i = 0; i < 2; ++i) {
    if (PLANAR) {
      EACH_LANE values[i].lanes[lane] = row[taps->offsets[i][lane]];
    } else {
      values[i].whole = *(global const Vector*)(row + taps->offsets[i][0]);
    }
  }
  return values[0].whole * taps->weights[0].whole + values[1].whole * taps->weights[1].whole;
}

kernel void run(TENSOR(const T, image), TENSOR(const int, rows), TENSOR(const T, row_weights),
                TENSOR(const int, columns), TENSOR(const T, column_weights), TENSOR(T, result),
                Problem p) {
  index_t n = get_global_id(0), channel;
  if (n >= p.items) return;
  if (!PLANAR) channel = peel(&n, p.channels) * WIDTH;
  const index_t x = peel(&n, p.columns) * (PLANAR ? WIDTH : 1),
                first_row = peel(&n, p.bands) * ROWS;
  if (PLANAR) channel = peel(&n, p.channels);
  image += image_start + n * p.strides[0] + channel * p.strides[3];
  result += result_start + n * p.result_strides[0] + x * p.result_strides[2] +
            channel * p.result_strides[3];
  Taps taps;
  UNROLL for (int i = 0; i < 2; ++i) {
    EACH_LANE {
      const index_t entry = i * p.width + x + (PLANAR ? lane : 0);
      taps.offsets[i][lane] = columns[columns_start + entry] * p.strides[2];
      taps.weights[i].lanes[lane] = column_weights[column_weights_start + entry];
    }
  }
  rows += rows_start;
  row_weights += row_weights_start;
  int top = -1, bottom = -1;
  Vector upper, lower;
  for (index_t y = first_row; y < min(first_row + ROWS, p.height); ++y) {
    const int new_top = rows[y], new_bottom = rows[p.height + y];
    if (new_top != top)
      upper = new_top == bottom ? lower : blend(image + new_top * p.strides[1], &taps);
    if (new_bottom != bottom) lower = blend(image + new_bottom * p.strides[1], &taps);
    top = new_top;
    bottom = new_bottom;
    *(global Vector*)(result + y * p.result_strides[1]) =
        upper * row_weights[y] + lower * row_weights[p.height + y];
  }
}
