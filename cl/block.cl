// The second half of a block: the depthwise convolution of a region; see regions.cl. An item keeps
// the weights of four channels in registers, and takes every ROW_STEP-th output.

#define ROW_STEP (GROUP * 4 / TILE_COLUMNS)
#define OWN_ROWS (TILE_ROWS / ROW_STEP)

#if BLOCK

#define BLOCK_PARAMETERS TENSOR(const FACTOR, weights), TENSOR(const FACTOR, shifts),
#define CONVOLVE_REGION(results, pitch)                                         \
  convolve_region(p.regions, t, share, results, pitch, weights + weights_start, \
                  shifts + shifts_start CONSTANTS)

// What the first convolution would have stored.
INLINE Quad activated(Target t, index_t column, Quad sums CONSTANT_PARAMETERS) {
  Lanes values;
  values.whole = sums;
  EACH_IN_QUAD values.lanes[lane] =
      WIDENED(finish(t, 0, column + lane, values.lanes[lane] CONSTANTS));
  return values.whole;
}

INLINE Quad read_quad(global const FACTOR* from) {
  StoredLanes stored;
  stored.whole = *(global const PASTE(FACTOR, 4)*)from;
  return widened_quad(stored);
}

#define EACH_TAP                                       \
  UNROLL for (int ky = 0; ky < TAPS_DOWN; ++ky) UNROLL \
    for (int kx = 0; kx < TAPS_ACROSS; ++kx)

// All items must call it, once they have written their activated results. `pitch` is in quads.
INLINE void convolve_region(Regions regions, Target t, Share share, local const Quad* results,
                            int pitch, global const FACTOR* weights,
                            global const FACTOR* shifts CONSTANT_PARAMETERS) {
  const RegionAxis down = regions.y, across = regions.x;
  const index_t own = share.first_column + ITEM_ID % (TILE_COLUMNS / 4) * 4;
  const index_t column = min(own, t.result.columns - 4);
  Quad taps[TAPS_DOWN][TAPS_ACROSS];
  EACH_TAP taps[ky][kx] =
      read_quad(weights + (ky * down.weight_stride + kx * across.weight_stride + column));
  const Quad shift = SHIFTED ? read_quad(shifts + column) : (Quad)(0);
  barrier(CLK_LOCAL_MEM_FENCE);

  const Region region = find_region(regions, share.first_row);
  const index_t count = own == column ? down.outputs.value * across.outputs.value : 0;
  results += ITEM_ID % (TILE_COLUMNS / 4);
  ROLLED for (index_t output = ITEM_ID / (TILE_COLUMNS / 4); output < count; output += ROW_STEP) {
    index_t y = output;
    const index_t x = region.x.first_output + peel(&y, across.outputs);
    y += region.y.first_output;
    if (y >= down.window.output.value || x >= across.window.output.value) continue;
    // A tap that is outside the region is outside the image.
    const int top = y * down.window.stride - down.window.pad_before - region.y.first_pixel;
    const int left = x * across.window.stride - across.window.pad_before - region.x.first_pixel;
    Lanes sums;
    sums.whole = 0;
    EACH_TAP {
      const uint i = top + ky, j = left + kx, width = across.pixels.value;
      Quad value = 0;
      if ((i < (uint)down.pixels.value) & (j < width)) value = results[(i * width + j) * pitch];
      sums.whole += value * taps[ky][kx];
    }
    sums.whole += shift;
    StoredLanes stored;
    EACH_IN_QUAD stored.lanes[lane] = NARROWED(after(0, sums.lanes[lane] after_CONSTANTS));
    *(global PASTE(STORED, 4)*)(t.c + (region.image * regions.image_stride + y * down.window.pitch +
                                       x * across.window.pitch + column)) = stored.whole;
  }
}

#else
#define BLOCK_PARAMETERS
#endif
