// c = compute(a @ b + bias), in plain OpenCL C.
//
// Both factors' tiles are held depth-major in local memory, so that an item reads its rows and
// columns as whole quads. While one pair of tiles is multiplied, the next is on its way into
// registers, and then goes to a second pair of buffers: one barrier per step.

#define ITEMS_ACROSS (TILE_COLUMNS / PART_COLUMNS)

#if GROUP == 1  // For devices where local memory does not pay.
#define SHARED private
#define PITCH(lines) ((lines) / 4)
#define BARRIER
#else
#define SHARED local
// In quads. The spare one spreads the stores over the banks.
#define PITCH(lines) ((lines) / 4 + 1)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#endif

INLINE void stash(int mode, int lines, const Run* runs, SHARED Quad* tile) {
  EACH_RUN(lines) {
    const int line = run_line(mode, lines, q), step = run_step(mode, lines, q);
    Lanes four;
    EACH_IN_RUN four.lanes[i] = WIDENED(runs[q].lanes[i]);
    if (mode & ALONG_DEPTH) {
      EACH_IN_RUN((SHARED T*)tile)[(step + i) * PITCH(lines) * 4 + line] = four.lanes[i];
    } else {
      tile[step * PITCH(lines) + line / 4] = four.whole;
    }
  }
}

// An item's quads are spread evenly over the tile.
#define ROW_QUAD(i) (down + (i) * (TILE_ROWS / PART_ROWS))
#define COLUMN_QUAD(j) (across + (j) * ITEMS_ACROSS)
// One array, which a block's results reuse. Indexed as two, it is 14% faster on an H100.
#define A_TILE ((SHARED Quad(*)[TILE_DEPTH * PITCH(TILE_ROWS)]) a_tiles)[buffer]
#define EACH_ROW UNROLL for (int i = 0; i < PART_ROWS; ++i)
#define EACH_COLUMN_QUAD UNROLL for (int j = 0; j < PART_COLUMNS / 4; ++j)

#if BYTES
// The dot products of four unsigned bytes with each of four sets of four signed ones.
INLINE uint4 PRODUCT(uint a, uint4 b) {
  uint4 sum = 0;
  UNROLL for (int shift = 0; shift < 32; shift += 8)
    sum += (a >> shift & 0xff) * as_uint4(as_int4(b << (24 - shift)) >> 24);
  return sum;
}
#else
#define PRODUCT(a, b) ((a) * (b))
#endif

kernel GROUP_ATTRIBUTE void run(TENSOR(const FACTOR, a), TENSOR(const FACTOR, b),
                                BIAS_PARAMETER TENSOR(STORED, c),
                                BLOCK_PARAMETERS Problem p CONSTANT_PARAMETERS) {
  SHARED Quad a_tiles[2 * TILE_DEPTH * PITCH(TILE_ROWS)],
      b_tiles[2][TILE_DEPTH * PITCH(TILE_COLUMNS)];
  if (GROUP == 1 && TILE_ID >= p.tiles) return;
  const Share share = find_share(p);
  FIND_OUTSIDE();
  a += a_start + batch_offset(p.result, p.a.strides, share.item);
  b += b_start + batch_offset(p.result, p.b.strides, share.item);

  // Each 32 items form a block of 4 by 8, which reads the fewest distinct quads from local memory.
  const int block = ITEM_ID / 32, blocks_across = (ITEMS_ACROSS + 7) / 8;
  const int across = block % blocks_across * 8 + ITEM_ID % 8;
  const int down = block / blocks_across * 4 + ITEM_ID / 8 % 4;

  Place a_lines[RUNS(TILE_ROWS) * RUN], b_lines[RUNS(TILE_COLUMNS) * RUN];
  find_lines(A_MODE, TILE_ROWS, p, p.a, share.first_row, a_lines);
  find_lines(B_MODE, TILE_COLUMNS, p, p.b, share.first_column, b_lines);
  Run a_runs[RUNS(TILE_ROWS)], b_runs[RUNS(TILE_COLUMNS)];

  index_t k = share.begin;
  const index_t end = share.end;
  fetch(A_MODE, TILE_ROWS, p, p.a, a, a_lines, k, end, a_runs);
  fetch(B_MODE, TILE_COLUMNS, p, p.b, b, b_lines, k, end, b_runs);
  Quad sums[PART_ROWS][PART_COLUMNS / 4];
  EACH_ROW EACH_COLUMN_QUAD sums[i][j] = (Quad)((T)0);
#if ROUNDS
  // The sums move here every ROUND_DEPTH, and start afresh. An index that the compiler cannot work
  // out (k is never negative) keeps this array in memory, which leaves the registers to the sums.
  Quad totals[PART_ROWS + 1][PART_COLUMNS / 4];
#define TOTAL totals[i + (k < 0)][j]
  EACH_ROW EACH_COLUMN_QUAD TOTAL = (Quad)((T)0);
#endif
  for (int buffer = 0;;) {
    for (const index_t stop = ROUNDS ? min(k + ROUND_DEPTH, end) : end; k < stop;
         buffer ^= GROUP > 1) {
#if BYTES
      EACH_RUN(TILE_ROWS) a_runs[q].whole ^= (uint)p.flips;
#endif
      stash(A_MODE, TILE_ROWS, a_runs, A_TILE);
      stash(B_MODE, TILE_COLUMNS, b_runs, b_tiles[buffer]);
      BARRIER;
      k += TILE_DEPTH;
      fetch(A_MODE, TILE_ROWS, p, p.a, a, a_lines, k, end, a_runs);
      fetch(B_MODE, TILE_COLUMNS, p, p.b, b, b_lines, k, end, b_runs);
      UNROLL for (int step = 0; step < TILE_DEPTH; ++step) {
        Lanes rows[PART_ROWS / 4];
        Quad columns[PART_COLUMNS / 4];
        UNROLL for (int i = 0; i < PART_ROWS / 4; ++i) {
          rows[i].whole = A_TILE[step * PITCH(TILE_ROWS) + ROW_QUAD(i)];
        }
        EACH_COLUMN_QUAD columns[j] = b_tiles[buffer][step * PITCH(TILE_COLUMNS) + COLUMN_QUAD(j)];
        EACH_ROW EACH_COLUMN_QUAD sums[i][j] += PRODUCT(rows[i / 4].lanes[i % 4], columns[j]);
      }
    }
    if (!ROUNDS || k >= end) break;
#if ROUNDS
    EACH_ROW EACH_COLUMN_QUAD {
      TOTAL += sums[i][j];
      sums[i][j] = (Quad)((T)0);
    }
#endif
  }

  c += share.split * p.split_stride;
  const Target t = TARGET_OF(share.item);
#if BLOCK  // A tile of results fits where the tiles of a were.
  local Quad* const results = a_tiles;
  BARRIER;
  EACH_COLUMN_QUAD {
    const index_t column = min(share.first_column + COLUMN_QUAD(j) * 4, p.result.columns - 4);
    const Quad column_bias = bias_quad(t, 0, column);
    EACH_ROW results[(ROW_QUAD(i / 4) * 4 + i % 4) * (TILE_COLUMNS / 4) + COLUMN_QUAD(j)] =
        activated(t, column, sums[i][j] + column_bias CONSTANTS);
  }
  CONVOLVE_REGION(results, TILE_COLUMNS / 4);
#else
  EACH_COLUMN_QUAD {
    const index_t column = share.first_column + COLUMN_QUAD(j) * 4;
    if (column >= p.result.columns) continue;
#define ROW (share.first_row + ROW_QUAD(i / 4) * 4 + i % 4)
#define LAST_ROW (p.result.rows - 1)
    // All loads come before the stores, so that they wait for memory together.
    EACH_ROW {
#if ROUNDS
      sums[i][j] += TOTAL;
#endif
      if (ACCUMULATES && ROW <= LAST_ROW) sums[i][j] += widened_quad(held_quad(t, ROW, column));
      if (BIASED) sums[i][j] += bias_quad(t, min(ROW, LAST_ROW), column);
    }
    EACH_ROW if (ROW <= LAST_ROW) finish_quad(t, ROW, column, sums[i][j] CONSTANTS);
  }
#endif
}
