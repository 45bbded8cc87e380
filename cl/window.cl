// Depthwise convolution and pooling. A work-item reduces the windows of WIDTH channels in ROWS
// output rows; neighbouring items are neighbours in memory: columns if PLANAR, else channels.

typedef struct {
  index_t items, count_padding, table_stride;
  Divisor channels, bands;
  Axis y, x;
  index_t image_stride, channel_stride, bias_stride;
  index_t weight_strides[3];  // Channel, y, x.
  index_t result_strides[4];  // Image, y, x, channel.
} Problem;

typedef VECTOR_OF(T) Vector;
typedef RUN_OF(T) Run;
typedef RUN_OF(STORED) StoredRun;
#if HALVES
#define WEIGHT STORED
#else
#define WEIGHT T
#endif
typedef RUN_OF(WEIGHT) WeightRun;

#define EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r)
#if ROW_STRIDE  // The window is 3x3, and neighbouring rows of results share rows of the image.
#define EACH_TAP(k, axis) UNROLL for (index_t k = 0; k < 3; ++k)
#else
#define EACH_TAP(k, axis) for (index_t k = 0; k < axis.taps.value; ++k)
#endif

// The taps of the window at `start` that count in an average.
INLINE index_t counted_taps(index_t start, Axis axis, bool count_padding) {
  const index_t low = count_padding ? -axis.pad_before : 0;
  const index_t high = axis.input + (count_padding ? axis.pad_after : 0);
  index_t count = 0;
  EACH_TAP(k, axis) count += start + k * axis.dilation >= low && start + k * axis.dilation < high;
  return count;
}

INLINE Run read_pixel(global const STORED* image, Problem p, index_t y, index_t x, STORED padding) {
  StoredRun stored;
  stored.whole = (VECTOR_OF(STORED))(padding);
  if (is_inside(y, p.y) & is_inside(x, p.x))
    stored.whole = *(global const VECTOR_OF(STORED)*)(image + (y * p.y.pitch + x * p.x.pitch));
  Run value;
  EACH_LANE value.lanes[lane] = WIDENED(stored.lanes[lane]);
  return value;
}

kernel void run(TENSOR(const STORED, image),
#if WEIGHTED
                TENSOR(const WEIGHT, weights),
#endif
#if BIASED
                TENSOR(const WEIGHT, bias),
#endif
                TENSOR(STORED, result), Problem p CONSTANT_PARAMETERS) {
  index_t n = get_global_id(0), channel;
  if (n >= p.items) return;
  if (!PLANAR) channel = peel(&n, p.channels) * WIDTH;
  const index_t ox = peel(&n, p.x.output), first_row = peel(&n, p.bands) * ROWS;
  if (PLANAR) channel = peel(&n, p.channels);
  image += image_start + n * p.image_stride + channel * p.channel_stride;
  const index_t left = ox * p.x.stride - p.x.pad_before;
  index_t top[ROWS];
  EACH_ROW top[r] = min(first_row + r, p.y.output.value - 1) * p.y.stride - p.y.pad_before;

#if QUANTIZED
  const STORED padding = bias[bias_start + PADDING_ROW * p.table_stride];
#else
  const STORED padding = NARROWED(PADDING);
#endif
#if BIASED
  Run biases;
  EACH_LANE biases.lanes[lane] = WIDENED(bias[bias_start + (channel + lane) * p.bias_stride]);
#endif
  Run totals[ROWS];
  Vector settled[ROWS];  // A large window is summed in two levels, which keeps the error small.
  EACH_ROW settled[r] = totals[r].whole = (Vector)((T)PADDING);
  EACH_TAP(kx, p.x) {
    const index_t x = left + kx * p.x.dilation;
#if ROW_STRIDE
    Run column[(ROWS - 1) * ROW_STRIDE + 3];
    UNROLL for (int y = 0; y < (ROWS - 1) * ROW_STRIDE + 3; ++y)
      column[y] = read_pixel(image, p, top[0] + y, x, padding);
#endif
    EACH_TAP(ky, p.y) {
#if WEIGHTED
      WeightRun given;
      given.whole = *(
          global const VECTOR_OF(WEIGHT)*)(weights + weights_start + channel * p.weight_strides[0] +
                                           ky * p.weight_strides[1] + kx * p.weight_strides[2]);
      Run weight;
      EACH_LANE weight.lanes[lane] = WIDENED(given.lanes[lane]);
#endif
      EACH_ROW {
#if ROW_STRIDE
        const Run value = column[r * ROW_STRIDE + ky];
#else
        const Run value = read_pixel(image, p, top[r] + ky * p.y.dilation, x, padding);
#endif
#if WEIGHTED
        totals[r].whole += value.whole * weight.whole;
#elif AVERAGE
        totals[r].whole += value.whole;
#else
        EACH_LANE totals[r].lanes[lane] = MAXIMUM(totals[r].lanes[lane], value.lanes[lane]);
#endif
      }
#if TAPS_PER_SUM
      if ((kx * p.y.taps.value + ky) % TAPS_PER_SUM == 0) EACH_ROW {
          settled[r] += totals[r].whole;
          totals[r].whole = (Vector)((T)0);
        }
#endif
    }
  }
  if (TAPS_PER_SUM) EACH_ROW totals[r].whole += settled[r];

  result += result_start + n * p.result_strides[0] + ox * p.result_strides[2] +
            channel * p.result_strides[3];
  EACH_ROW if (first_row + r < p.y.output.value) {
#if AVERAGE
    totals[r].whole /=
        (T)counted_taps(top[r], p.y, p.count_padding) * (T)counted_taps(left, p.x, p.count_padding);
#elif BIASED
    totals[r].whole += biases.whole;
#endif
    StoredRun stored;
#if QUANTIZED
    EACH_LANE stored.lanes[lane] =
        requantize(totals[r].lanes[lane], bias + bias_start + channel + lane, p.table_stride);
#else
    EACH_LANE stored.lanes[lane] = NARROWED(compute(0, totals[r].lanes[lane] compute_CONSTANTS));
#endif
    *(global VECTOR_OF(STORED)*)(result + (first_row + r) * p.result_strides[1]) = stored.whole;
  }
}
