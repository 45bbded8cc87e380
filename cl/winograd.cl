// Winograd's F(4x4, 3x3): the three transforms around a batch of 36 matrix products, one for each
// position of a 6x6 tile. STAGE picks the transform, and NEAR and FAR are the interpolation points.
//
// Transformed inputs and sums are (36, tiles, channels), and weights (36, outputs, channels). An
// item takes WIDTH channels of one tile or filter, and its neighbour the next, so every access is
// coalesced and an item's place in each of the 36 matrices is its own number.

#define WEIGHTS 0
#define INPUTS 1
#define OUTPUTS 2

typedef VECTOR_OF(float) Vector;
#define VECTOR_AT(pointer) (*(global Vector*)(pointer))
#define FOR(i, count) UNROLL for (int i = 0; i < count; ++i)

typedef struct {
  index_t outer, y, x, channel;
} Pitches;

typedef struct {
  index_t items, first_tile, last_tile;
  index_t height, width, channels, top, left, result_height, result_width, bias_pitch;
  Divisor vectors, across, down;
  Pitches image, filter, result;
} Problem;

// The first output of a tile.
typedef struct {
  index_t image, y, x;
} Corner;

// Spare tiles at the end of the last pass repeat the last one.
INLINE Corner corner_of(Problem p, index_t tile) {
  tile = min(p.first_tile + tile, p.last_tile);
  const index_t x = 4 * peel(&tile, p.across), y = 4 * peel(&tile, p.down);
  const Corner corner = {tile, y, x};
  return corner;
}

INLINE index_t offset_of(Pitches pitches, index_t outer, index_t y, index_t x, index_t channel) {
  return outer * pitches.outer + y * pitches.y + x * pitches.x + channel * pitches.channel;
}

INLINE bool is_pixel(Problem p, index_t y, index_t x) {
  return y >= 0 && y < p.height && x >= 0 && x < p.width;
}

// Each transform works in place on one row or column of a tile, whose elements are `step` apart.
#define AT(i) line[(i) * step]

#if STAGE == WEIGHTS

// The three taps are a polynomial, which is evaluated at each point.
INLINE void transform(Vector* line, int step) {
  const Vector near = AT(0) + AT(2) * (NEAR * NEAR), far = AT(0) + AT(2) * (FAR * FAR), odd = AT(1);
  AT(5) = AT(2);
  AT(1) = near + odd * NEAR;
  AT(2) = near - odd * NEAR;
  AT(3) = far + odd * FAR;
  AT(4) = far - odd * FAR;
}

kernel void run(TENSOR(const float, filters), TENSOR(float, transformed), Problem p) {
  const index_t item = get_global_id(0);
  if (item >= p.items) return;
  index_t output = item;
  const index_t channel = WIDTH * peel(&output, p.vectors);
  Vector tile[36];
  FOR(y, 3) {
    FOR(x, 3)
    tile[6 * y + x] =
        VECTOR_AT(filters + filters_start + offset_of(p.filter, output, y, x, channel));
    transform(tile + 6 * y, 1);
  }
  FOR(x, 6) transform(tile + x, 6);
  FOR(i, 36) VECTOR_AT(transformed + transformed_start + (i * p.items + item) * WIDTH) = tile[i];
}

#elif STAGE == INPUTS

// Each row of the matrix is the polynomial that is zero at the other points, over its value at its
// own.
INLINE void transform(Vector* line, int step) {
  const float a = NEAR * NEAR, b = FAR * FAR;
  const float p = 1 / (2 * a * (a - b)), q = 1 / (2 * b * (b - a));
  const Vector near_even = (AT(4) - AT(2) * b) * p, near_odd = (AT(3) - AT(1) * b) * (NEAR * p);
  const Vector far_even = (AT(4) - AT(2) * a) * q, far_odd = (AT(3) - AT(1) * a) * (FAR * q);
  AT(0) += (AT(4) - AT(2) * (a + b)) * (1 / (a * b));
  AT(5) += AT(1) * (a * b) - AT(3) * (a + b);
  AT(1) = near_even + near_odd;
  AT(2) = near_even - near_odd;
  AT(3) = far_even + far_odd;
  AT(4) = far_even - far_odd;
}

kernel void run(TENSOR(const float, image), TENSOR(float, transformed), Problem p) {
  const index_t item = get_global_id(0);
  if (item >= p.items) return;
  index_t number = item;
  const index_t channel = WIDTH * peel(&number, p.vectors);
  const Corner corner = corner_of(p, number);
  Vector tile[36];
  FOR(i, 36) {
    const index_t y = corner.y - p.top + i / 6, x = corner.x - p.left + i % 6;
    tile[i] = 0;
    if (is_pixel(p, y, x))
      tile[i] = VECTOR_AT(image + image_start + offset_of(p.image, corner.image, y, x, channel));
  }
  FOR(y, 6) transform(tile + 6 * y, 1);
  FOR(x, 6) transform(tile + x, 6);
  FOR(i, 36) VECTOR_AT(transformed + transformed_start + (i * p.items + item) * WIDTH) = tile[i];
}

#else

// Leaves four outputs.
INLINE void transform(Vector* line, int step) {
  const Vector near_even = AT(1) + AT(2), near_odd = AT(1) - AT(2);
  const Vector far_even = AT(3) + AT(4), far_odd = AT(3) - AT(4);
  AT(0) += near_even + far_even;
  AT(1) = near_odd * NEAR + far_odd * FAR;
  AT(2) = near_even * (NEAR * NEAR) + far_even * (FAR * FAR);
  AT(3) = near_odd * (NEAR * NEAR * NEAR) + far_odd * (FAR * FAR * FAR) + AT(5);
}

typedef RUN_OF(float) Lanes;

INLINE Vector convolve_directly(Problem p, global const float* image, global const float* filters,
                                Corner pixel, index_t output) {
  Lanes total = {(Vector)0};
  for (int tap = 0; tap < 9; ++tap) {
    const index_t y = pixel.y - p.top + tap / 3, x = pixel.x - p.left + tap % 3;
    Lanes sum = {(Vector)0};
    for (index_t c = 0; c < p.channels; ++c) {
      const float value = is_pixel(p, y, x) ? image[offset_of(p.image, pixel.image, y, x, c)] : 0;
      EACH_LANE sum.lanes[lane] +=
          value * filters[offset_of(p.filter, output + lane, tap / 3, tap % 3, c)];
    }
    total.whole += sum.whole;
  }
  return total.whole;
}

#if BIASED
#define BIAS_PARAMETER TENSOR(const float, bias),
#else
#define BIAS_PARAMETER
#endif

// Stores `sum` as output i of the tile, if the image has one there.
#define FINISH(i, sum)                                                                      \
  const Corner pixel = {corner.image, corner.y + (i) / 4, corner.x + (i) % 4};              \
  if (pixel.y < p.result_height && pixel.x < p.result_width) {                              \
    global float* const to =                                                                \
        result + result_start + offset_of(p.result, pixel.image, pixel.y, pixel.x, output); \
    Lanes value = {(sum) + biases.whole};                                                   \
    if (ACCUMULATES) value.whole += VECTOR_AT(to);                                          \
    EACH_LANE value.lanes[lane] = compute(0, value.lanes[lane] compute_CONSTANTS);          \
    VECTOR_AT(to) = value.whole;                                                            \
  }

kernel void run(TENSOR(const float, image), TENSOR(const float, filters),
                BIAS_PARAMETER TENSOR(float, result), TENSOR(const float, sums),
                Problem p CONSTANT_PARAMETERS) {
  const index_t item = get_global_id(0);
  index_t number = item;
  const index_t output = WIDTH * peel(&number, p.vectors);
  if (item >= p.items || p.first_tile + number > p.last_tile) return;
  const Corner corner = corner_of(p, number);
  Vector tile[36];
  FOR(i, 36) tile[i] = VECTOR_AT(sums + sums_start + (i * p.items + item) * WIDTH);
  FOR(y, 6) transform(tile + 6 * y, 1);
  FOR(x, 4) transform(tile + x, 6);

  Lanes biases = {(Vector)0};
#if BIASED
  EACH_LANE biases.lanes[lane] = bias[bias_start + (output + lane) * p.bias_pitch];
#endif
  // The transforms spread an infinity or a NaN over the whole tile, which is then done again.
  Lanes zeros = {(Vector)0};
  FOR(i, 16) zeros.whole += tile[i / 4 * 6 + i % 4] * 0;
  bool is_finite = true;
  EACH_LANE is_finite &= zeros.lanes[lane] == 0;
  if (is_finite) {
    FOR(i, 16) { FINISH(i, tile[i / 4 * 6 + i % 4]) }
  } else {
    ROLLED for (int i = 0; i < 16; ++i) {
      FINISH(i, convolve_directly(p, image + image_start, filters + filters_start, pixel, output))
    }
  }
}

#endif
