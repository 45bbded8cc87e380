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

#define EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r)
#if THREE_BY_THREE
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

kernel void run(TENSOR(const STORED, image),
#if WEIGHTED
                TENSOR(const T, weights),
#endif
#if BIASED
                TENSOR(const T, bias),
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
  const STORED padding = PADDING;
#endif
  Run totals[ROWS];
  Vector settled[ROWS];  // A large window is summed in two levels, which keeps the error small.
  EACH_ROW settled[r] = totals[r].whole = (Vector)((T)PADDING);
  EACH_TAP(ky, p.y) {
    EACH_TAP(kx, p.x) {
      const index_t x = left + kx * p.x.dilation;
#if WEIGHTED
      const Vector weight =
          *(global const Vector*)(weights + weights_start + channel * p.weight_strides[0] +
                                  ky * p.weight_strides[1] + kx * p.weight_strides[2]);
#endif
      EACH_ROW {
        const index_t y = top[r] + ky * p.y.dilation;
        StoredRun stored;
        stored.whole = (VECTOR_OF(STORED))(padding);
        if (is_inside(y, p.y) && is_inside(x, p.x)) {
          stored.whole =
              *(global const VECTOR_OF(STORED)*)(image + (y * p.y.pitch + x * p.x.pitch));
        }
        Run value;
        EACH_LANE value.lanes[lane] = stored.lanes[lane];
#if WEIGHTED
        totals[r].whole += value.whole * weight;
#elif AVERAGE
        totals[r].whole += value.whole;
#else
        EACH_LANE totals[r].lanes[lane] = MAXIMUM(totals[r].lanes[lane], value.lanes[lane]);
#endif
      }
#if TAPS_PER_SUM
      if ((ky * p.x.taps.value + kx) % TAPS_PER_SUM == 0) EACH_ROW {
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
    EACH_LANE totals[r].lanes[lane] += bias[bias_start + (channel + lane) * p.bias_stride];
#endif
    StoredRun stored;
#if QUANTIZED
    EACH_LANE stored.lanes[lane] =
        requantize(totals[r].lanes[lane], bias + bias_start + channel + lane, p.table_stride);
#else
    EACH_LANE stored.lanes[lane] = compute(0, totals[r].lanes[lane] compute_CONSTANTS);
#endif
    *(global VECTOR_OF(STORED)*)(result + (first_row + r) * p.result_strides[1]) = stored.whole;
  }
}
