// c = compute(a @ b + bias) on NVIDIA's tensor cores, for float32, float16 and bytes.
//
// A run is 16 bytes, and a tile is eight runs deep. STAGES pairs of tiles are on their way into
// local memory at once, where each lies as its runs do in the factor. A warp computes PART_ROWS x
// PART_COLUMNS sums, over every SLICES-th pair of runs. They then meet in local memory, from where
// the items finish whole quads of neighbouring results.

#define SPLITS_FLOATS (!HALVES && !BYTES)
#define STAGE_RUNS ((TILE_ROWS + TILE_COLUMNS) * 8)
#define SUM_PITCH (TILE_COLUMNS + 8)  // The spare ones spread the stores over the banks.
#define SLICE_QUADS (TILE_ROWS * SUM_PITCH / 4)
#define SHARED_RUNS \
  (STAGES * STAGE_RUNS > SLICES * SLICE_QUADS ? STAGES * STAGE_RUNS : SLICES * SLICE_QUADS)
#define LANE (ITEM_ID % 32)
#define AS_QUAD PASTE(as_, PASTE(T, 4))

#define RUNS_IN_ROW(mode, lines) ((mode) & ALONG_DEPTH ? 8 : (lines) / RUN)

// Each 128 bytes are shuffled by their row, so that what a warp reads at once is in different
// banks.
INLINE uint swizzled(int mode, int lines, uint run) {
  const uint row = run / max(RUNS_IN_ROW(mode, lines), 8);
  return run ^ (row * (mode & ALONG_DEPTH || HALVES ? 1 : 2) & 7);
}
#define OWN_RUN(q) swizzled(mode, lines, ITEM_ID + (q) * GROUP)

// Whole runs go straight to local memory. Others are gathered in registers, for stash().
INLINE void request(int mode, int lines, Problem p, Factor factor, global const FACTOR* data,
                    const Place* places, index_t k, index_t end, Run* runs, local uint4* tile) {
  if (!(mode & VECTOR)) fetch(mode, lines, p, factor, data, places, k, end, runs);
  if (mode & VECTOR) EACH_RUN(lines) {
      index_t offset;
      const bool is_data = find_element(mode, p, factor, places[q * RUN],
                                        k + run_step(mode, lines, q), end, &offset);
      copy_async(tile + OWN_RUN(q), data + offset, is_data);
    }
}

INLINE void stash(int mode, int lines, const Run* runs, local uint4* tile) {
  if (!(mode & VECTOR)) EACH_RUN(lines) tile[OWN_RUN(q)] = as_uint4(runs[q].whole);
}

// An item's share of the 16 lines from `first + 16 * block`, in one pair of runs of the depth. Its
// four words are from each eight of the lines in each run, in the order that the products take.
INLINE uint4 load_fragment(int mode, int lines, bool is_a, local uint4* shared, uint start,
                           uint first, int block, uint pair) {
  local const uint4* tile = shared + start;
#define LINE_OF(part) (first + (is_a ? (part) % 2 : (part) / 2) * 8)
#define RUN_OF_PAIR(part) (is_a ? (part) / 2 : (part) % 2)
  const uint part = LANE / 8, row = LANE % 8;
  if (mode & ALONG_DEPTH) {
    const uint run = (LINE_OF(part) + row) * 8 + pair * 2 + RUN_OF_PAIR(part);
    return load_matrices(tile + swizzled(mode, lines, run) + block * 16 * 8);
  }
  tile += pair * 2 * lines;
  if (HALVES) {
    const uint run = (RUN_OF_PAIR(part) * 8 + row) * (lines / 8) + LINE_OF(part) / 8 + block * 2;
    return load_transposed_matrices(tile + swizzled(mode, lines, run));
  }
  uint words[4];
  UNROLL for (int i = 0; i < 4; ++i) {
    const uint line = LINE_OF(i) + block * 16 + LANE / 4;
    const uint run = swizzled(mode, lines, LANE % 4 * (lines / 4) + line / 4);
    words[i] = ((local const uint*)(tile + run + RUN_OF_PAIR(i) * lines))[LANE / 4 % 4];
  }
  return (uint4)(words[0], words[1], words[2], words[3]);
}

#if SPLITS_FLOATS
// x = high + low, where high has TF32's 11 bits, and a * b = a.high * b.high + (a.low * b + a *
// b.low). The second part is so small that bfloat16 is enough for it, so one product gives both its
// terms. This leaves the high parts in `words`, and returns the pairs for that product.
INLINE uint4 split_floats(uint4* words, bool is_a) {
  const float4 x = as_float4(*words);
  const float4 high = fma(x, (float4)(-0x1p13f), x * (0x1p13f + 1)), low = x - high;
  const float4 upper = is_a ? low : x, lower = is_a ? x : low;
  *words = as_uint4(high);
  return (uint4)(pack_bfloats(upper.x, lower.x), pack_bfloats(upper.y, lower.y),
                 pack_bfloats(upper.z, lower.z), pack_bfloats(upper.w, lower.w));
}

// The parts of an infinite or a huge number are NaN. This is the sum without splitting.
INLINE float plain_sum(Problem p, Share share, global const float* a, global const float* b,
                       index_t row, index_t column, int slice) {
  const Place a_line = find_line(A_MODE, p, p.a, share.first_row, row),
              b_line = find_line(B_MODE, p, p.b, share.first_column, column);
  float sum = 0;
  ROLLED for (index_t k = share.begin; k < share.end && !isnan(sum); ++k) {
    if (k / 8 % SLICES != slice) continue;
    index_t i, j;
    const float x = find_element(A_MODE, p, p.a, a_line, k, share.end, &i) ? a[i] : 0;
    sum += x * (find_element(B_MODE, p, p.b, b_line, k, share.end, &j) ? b[j] : 0);
  }
  return sum;
}
#endif

#define EACH_A UNROLL for (int i = 0; i < PART_ROWS / 16; ++i)
#define EACH_B UNROLL for (int j = 0; j < PART_COLUMNS / 16; ++j)
#define EACH_BLOCK EACH_A UNROLL for (int j = 0; j < PART_COLUMNS / 8; ++j)
#define COLUMNS_OF(words) (j % 2 ? words[j / 2].zw : words[j / 2].xy)

// An item finishes the same four columns in every ROW_STEP-th row, BATCH rows at a time.
#define BATCH (OWN_ROWS < 8 ? OWN_ROWS : 8)
#define EACH_BATCH ROLLED for (int batch = 0; batch < OWN_ROWS; batch += BATCH)
#define EACH_IN_BATCH UNROLL for (int i = 0; i < BATCH; ++i)

INLINE uint own_quad(int own_row) {
  const uint first = ITEM_ID / (TILE_COLUMNS / 4) * (SUM_PITCH / 4) + ITEM_ID % (TILE_COLUMNS / 4);
  return first + own_row * ROW_STEP * (SUM_PITCH / 4);
}

INLINE Quad sum_of_slices(local const uint4* shared, int own_row) {
  shared += own_quad(own_row);
  Quad sum = AS_QUAD(*shared);
  UNROLL for (int slice = 1; slice < SLICES; ++slice)
    sum += AS_QUAD(shared[slice * SLICE_QUADS]);
  return sum;
}

// Where the depth is split, each group leaves its sums in `meeting`, after a counter for each tile.
// The last group of a tile to arrive adds them up, always in the same order.
kernel GROUP_ATTRIBUTE void run(TENSOR(const FACTOR, a), TENSOR(const FACTOR, b),
                                BIAS_PARAMETER TENSOR(STORED, c),
                                BLOCK_PARAMETERS Problem p CONSTANT_PARAMETERS,
                                global uint4* meeting) {
  DECLARE_SHARED(SHARED_RUNS);
  const Share share = find_share(p);
  a += a_start + batch_offset(p.result, p.a.strides, share.item);
  b += b_start + batch_offset(p.result, p.b.strides, share.item);
  SETTLE(a);
  SETTLE(b);
  Place a_lines[RUNS(TILE_ROWS) * RUN], b_lines[RUNS(TILE_COLUMNS) * RUN];
  find_lines(A_MODE, TILE_ROWS, p, p.a, share.first_row, a_lines);
  find_lines(B_MODE, TILE_COLUMNS, p, p.b, share.first_column, b_lines);
  Run a_runs[RUNS(TILE_ROWS)], b_runs[RUNS(TILE_COLUMNS)];
#define A_START(stage) ((stage) * STAGE_RUNS)
#define B_START(stage) (A_START(stage) + TILE_ROWS * 8)
#define REQUEST(k, stage)                                                                        \
  request(A_MODE, TILE_ROWS, p, p.a, a, a_lines, k, share.end, a_runs, shared + A_START(stage)); \
  request(B_MODE, TILE_COLUMNS, p, p.b, b, b_lines, k, share.end, b_runs, shared + B_START(stage))
#define STASH(stage)                                         \
  stash(A_MODE, TILE_ROWS, a_runs, shared + A_START(stage)); \
  stash(B_MODE, TILE_COLUMNS, b_runs, shared + B_START(stage))
  ROLLED for (int stage = 0; stage < STAGES - 1; ++stage) {
    if (share.begin + stage * TILE_DEPTH < share.end) {
      REQUEST(share.begin + stage * TILE_DEPTH, stage);
      STASH(stage);
    }
    end_copy_group();
  }

  Target t = TARGET_OF(share.item);
  SETTLE(t.c);
  const index_t column = share.first_column + ITEM_ID % (TILE_COLUMNS / 4) * 4;
  const bool has_column = column < p.result.columns;
  const Quad column_bias = !BIAS_PER_ROW && has_column ? bias_quad(t, 0, column) : (Quad)((T)0);

  if (ACCUMULATES) {
    const uint per_line = 128 / sizeof(STORED), lines = (TILE_COLUMNS + per_line - 1) / per_line;
    ROLLED for (uint i = ITEM_ID; i < TILE_ROWS * lines; i += GROUP) {
      const index_t y = share.first_row + i / lines, x = share.first_column + i % lines * per_line;
      if (y < p.result.rows && x < p.result.columns) prefetch_line(result_at(t, y, x));
    }
  }

  const uint warp = ITEM_ID / 32, across = TILE_COLUMNS / PART_COLUMNS,
             down = TILE_ROWS / PART_ROWS;
  const uint part_column = warp % across * PART_COLUMNS,
             part_row = warp / across % down * PART_ROWS;
  const uint slice = warp / across / down;
  Quad sums[PART_ROWS / 16][PART_COLUMNS / 8];
  EACH_BLOCK sums[i][j] = (Quad)((T)0);
  uint stage = 0, idle = STAGES - 1;
  ROLLED for (index_t k = share.begin; k < share.end; k += TILE_DEPTH) {
    AWAIT_COPIES(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
#if SPLITS_FLOATS
    // Tensor cores round their sums toward zero, so they are given only a few terms.
    Quad recent[PART_ROWS / 16][PART_COLUMNS / 8];
    EACH_BLOCK recent[i][j] = (Quad)(0);
#endif
    UNROLL for (int pair = 0; pair < 4; pair += SLICES) {
      uint4 a_words[PART_ROWS / 16], b_words[PART_COLUMNS / 16];
      EACH_A a_words[i] =
          load_fragment(A_MODE, TILE_ROWS, true, shared, A_START(stage), part_row, i, pair + slice);
      EACH_B b_words[j] = load_fragment(B_MODE, TILE_COLUMNS, false, shared, B_START(stage),
                                        part_column, j, pair + slice);
      if (pair == 0) {
        REQUEST(k + (STAGES - 1) * TILE_DEPTH, idle);
        end_copy_group();
      }
#if SPLITS_FLOATS
      uint4 a_pairs[PART_ROWS / 16], b_pairs[PART_COLUMNS / 16];
      EACH_A a_pairs[i] = split_floats(&a_words[i], true);
      EACH_B b_pairs[j] = split_floats(&b_words[j], false);
      EACH_BLOCK recent[i][j] = multiply_bfloats(a_pairs[i], COLUMNS_OF(b_pairs), recent[i][j]);
      EACH_BLOCK recent[i][j] = multiply_tf32(a_words[i], COLUMNS_OF(b_words), recent[i][j]);
#elif HALVES
      EACH_BLOCK sums[i][j] = multiply_halves(a_words[i], COLUMNS_OF(b_words), sums[i][j]);
#else
      EACH_BLOCK sums[i][j] = multiply_bytes(a_words[i], COLUMNS_OF(b_words), sums[i][j]);
#endif
    }
#if SPLITS_FLOATS
    EACH_BLOCK sums[i][j] += recent[i][j];
#endif
    STASH(idle);
    idle = stage;
    stage = stage == STAGES - 1 ? 0 : stage + 1;
  }
  AWAIT_COPIES(0);
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint own_row = part_row + LANE / 4, own_column = part_column + LANE % 4 * 2;
  local T* own = (local T*)(shared + slice * SLICE_QUADS) + own_row * SUM_PITCH + own_column;
  EACH_BLOCK {
    *(local PASTE(T, 2)*)(own + i * 16 * SUM_PITCH + j * 8) = sums[i][j].xy;
    *(local PASTE(T, 2)*)(own + (i * 16 + 8) * SUM_PITCH + j * 8) = sums[i][j].zw;
  }
#if SPLITS_FLOATS
  float4 all = 0;
  EACH_BLOCK all += sums[i][j];
  if (isnan(all.x + all.y + all.z + all.w)) {
    ROLLED for (int n = 0; n < PART_ROWS * PART_COLUMNS / 32; ++n) {
      const int i = n / (PART_COLUMNS / 4) * 8, j = n % (PART_COLUMNS / 4) / 2 * 8 + n % 2;
      const int y = own_row + i, x = own_column + j;
      const bool is_inside =
          share.first_row + y < p.result.rows && share.first_column + x < p.result.columns;
      if (is_inside && isnan(own[i * SUM_PITCH + j]))
        own[i * SUM_PITCH + j] = plain_sum(p, share, a, b, y, x, slice);
    }
  }
#endif
  barrier(CLK_LOCAL_MEM_FENCE);

#if BLOCK
  UNROLL for (int i = 0; i < OWN_ROWS; ++i) {
    shared[own_quad(i)] =
        as_uint4(activated(t, column, sum_of_slices(shared, i) + column_bias CONSTANTS));
  }
  CONVOLVE_REGION((local Quad*)shared, SUM_PITCH / 4);
#else
  const index_t first_row = share.first_row + ITEM_ID / (TILE_COLUMNS / 4);
#define ROW (first_row + (batch + i) * ROW_STEP)
#define IF_INSIDE if (has_column && ROW < p.result.rows)
  const uint tiles = p.tiles_across.value * p.tiles_down.value, splits = p.splits.value;
  const uint leader = TILE_ID - share.split * tiles;  // This tile's group in the first piece.
#define PARTIAL(group) \
  (meeting + (MAX_GROUPS / 4 + ((group) * OWN_ROWS + batch) * GROUP + ITEM_ID) + i * GROUP)
  if (splits > 1) {
    EACH_BATCH EACH_IN_BATCH IF_INSIDE* PARTIAL((uint)TILE_ID) =
        as_uint4(sum_of_slices(shared, batch + i));
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM_ID == 0) *(local uint*)shared = arrives_last((global uint*)meeting + leader, splits);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!*(local uint*)shared) return;
  }

  // A batch's loads come before its stores, so that they wait for memory together.
  EACH_BATCH {
    StoredLanes held[BATCH];
    Quad quads[BATCH];
    if (ACCUMULATES) EACH_IN_BATCH IF_INSIDE held[i] = held_quad(t, ROW, column);
    if (splits > 1) {
      EACH_IN_BATCH quads[i] = (Quad)((T)0);
#pragma unroll(16 / BATCH)
      for (uint split = 0; split < splits; ++split) {
        EACH_IN_BATCH quads[i] += AS_QUAD(load_from_peer(PARTIAL(leader + split * tiles)));
      }
    } else {
      EACH_IN_BATCH quads[i] = sum_of_slices(shared, batch + i);
    }
    if (ACCUMULATES) EACH_IN_BATCH quads[i] += widened_quad(held[i]);
    EACH_IN_BATCH IF_INSIDE {
      if (BIASED) quads[i] += BIAS_PER_ROW ? bias_quad(t, ROW, column) : column_bias;
      finish_quad(t, ROW, column, quads[i] CONSTANTS);
    }
  }
#endif
}
