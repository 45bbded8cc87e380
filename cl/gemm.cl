// c = compute(a @ b + bias), where either factor may be the patches of conv.cl.
//
// A work-group computes a TILE_ROWS x TILE_COLUMNS tile of c, TILE_DEPTH of the depth at a time.
// Both factors' tiles are held depth-major in local memory, so that an item reads its rows and
// columns as whole quads. While one pair of tiles is multiplied, the next is on its way into
// registers, and then goes to a second pair of buffers: one barrier per step.
//
// The two factors are read by the same code. A "line" is a row of a or a column of b, and A_MODE
// and B_MODE are made of these flags:
#define ALONG_DEPTH 1  // A quad is four steps of the depth in one line, not one step in four lines.
#define VECTOR 2       // A quad is contiguous and aligned, and never crosses an edge.
#define PATCHES 4

#define ITEMS_ACROSS (TILE_COLUMNS / ITEM_COLUMNS)
#define GROUP (TILE_ROWS / ITEM_ROWS * ITEMS_ACROSS)
#define QUADS(lines) ((lines) * TILE_DEPTH / 4 / GROUP)  // That each item moves.
// Constant bounds let a loop be unrolled before it is inlined, which keeps its arrays in registers.
#define EACH_QUAD(lines)                                           \
  UNROLL for (int q = 0; q < QUADS(TILE_ROWS + TILE_COLUMNS); ++q) \
    if (q < QUADS(lines))

#if GROUP == 1  // Each item has a tile to itself, for devices where local memory does not pay.
#define SHARED private
#define PITCH(lines) ((lines) / 4)
#define BARRIER
#define GROUP_ATTRIBUTE
#define TILE_ID get_global_id(0)
#define ITEM_ID 0
#else
#define SHARED local
#define PITCH(lines) \
  ((lines) / 4 + 1)  // In quads. The spare one spreads the stores over the banks.
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define GROUP_ATTRIBUTE __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define TILE_ID get_group_id(0)
#define ITEM_ID ((int)get_local_id(0))
#endif

typedef struct {
  index_t lines;
  Strides strides;  // Its rows are the lines, and its columns the depth.
} Factor;

typedef struct {
  Result result;
  index_t tiles, depth, split_depth, split_stride;
  Divisor tiles_across, tiles_down, splits;
  Factor a, b;
#if CONVOLUTION
  Patches patches;
#endif
} Problem;

// Where in a tile of `lines` lines this item's quad number q begins.
INLINE int quad_line(int mode, int lines, int q) {
  const uint index = ITEM_ID + q * GROUP;
  return mode & ALONG_DEPTH ? index / (TILE_DEPTH / 4) : index % (lines / 4) * 4;
}
INLINE int quad_step(int mode, int lines, int q) {
  const uint index = ITEM_ID + q * GROUP;
  return mode & ALONG_DEPTH ? index % (TILE_DEPTH / 4) * 4 : index / (lines / 4);
}

// Lines past the edge repeat the last ones; their results are never stored.
INLINE void find_lines(int mode, int lines, Problem p, Factor factor, index_t first,
                       Place* places) {
  const index_t last = factor.lines - (mode == VECTOR ? 4 : 1);
  EACH_QUAD(lines) UNROLL for (int i = 0; i < 4; ++i) {
    const index_t line =
        min(first + quad_line(mode, lines, q) + (mode & ALONG_DEPTH ? 0 : i), last);
    places[q * 4 + i].offset = mode == VECTOR ? line : line * factor.strides.row;
#if CONVOLUTION
    if (mode & PATCHES) places[q * 4 + i] = window_corner(p.patches, line);
#endif
  }
}

// Says whether step k of a line holds data, not zero, and where.
INLINE bool find_element(int mode, Problem p, Factor factor, Place line, index_t k, index_t end,
                         index_t* offset) {
#if CONVOLUTION
  if (mode & PATCHES) {
    const Place tap = window_tap(p.patches, k, mode & ALONG_DEPTH);
    *offset = line.offset + tap.offset;
    return k < end && is_in_image(p.patches, line, tap);
  }
#endif
  *offset = line.offset + (mode == (ALONG_DEPTH | VECTOR) ? k : k * factor.strides.column);
  return k < end;
}

INLINE void fetch(int mode, int lines, Problem p, Factor factor, global const T* data,
                  const Place* places, index_t k, index_t end, Lanes* quads) {
  EACH_QUAD(lines) {
    const index_t step = k + quad_step(mode, lines, q);
    index_t offset;
    quads[q].whole = (Quad)((T)0);
    if (mode & VECTOR) {
      if (find_element(mode, p, factor, places[q * 4], step, end, &offset)) {
        quads[q].whole = *(global const Quad*)(data + offset);
      }
      continue;
    }
    UNROLL for (int i = 0; i < 4; ++i) {
      if (find_element(mode, p, factor, places[q * 4 + i], step + (mode & ALONG_DEPTH ? i : 0), end,
                       &offset)) {
        quads[q].lanes[i] = data[offset];
      }
    }
  }
}

INLINE void stash(int mode, int lines, const Lanes* quads, SHARED Quad* tile) {
  EACH_QUAD(lines) {
    const int line = quad_line(mode, lines, q), step = quad_step(mode, lines, q);
    if (mode & ALONG_DEPTH) {
      UNROLL for (int i = 0; i < 4; ++i) {
        ((SHARED T*)tile)[(step + i) * PITCH(lines) * 4 + line] = quads[q].lanes[i];
      }
    } else {
      tile[step * PITCH(lines) + line / 4] = quads[q].whole;
    }
  }
}

// An item's quads are spread evenly over the tile.
#define ROW_QUAD(i) (down + (i) * (TILE_ROWS / ITEM_ROWS))
#define COLUMN_QUAD(j) (across + (j) * ITEMS_ACROSS)
#define EACH_ROW UNROLL for (int i = 0; i < ITEM_ROWS; ++i)
#define EACH_COLUMN_QUAD UNROLL for (int j = 0; j < ITEM_COLUMNS / 4; ++j)
#define ROW (first_row + ROW_QUAD(i / 4) * 4 + i % 4)
#define COLUMN (first_column + COLUMN_QUAD(j) * 4)
#define EACH_RESULT_QUAD \
  EACH_ROW EACH_COLUMN_QUAD if (ROW < p.result.rows && COLUMN < p.result.columns)
#define EACH_RESULT_LANE UNROLL for (int lane = 0; lane < 4; ++lane)
#define IS_INSIDE(lane) (C_VECTOR || COLUMN + lane < p.result.columns)
#define TARGET(lane) (c + (ROW * p.result.c.row + column_offset(p.result, COLUMN + lane)))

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

kernel GROUP_ATTRIBUTE void run(TENSOR(const T, a), TENSOR(const T, b),
                                BIAS_PARAMETER TENSOR(STORED, c), Problem p CONSTANT_PARAMETERS) {
  SHARED Quad a_tiles[2][TILE_DEPTH * PITCH(TILE_ROWS)],
      b_tiles[2][TILE_DEPTH * PITCH(TILE_COLUMNS)];
  index_t item = TILE_ID;
  if (GROUP == 1 && item >= p.tiles) return;
  const index_t first_column = peel(&item, p.tiles_across) * TILE_COLUMNS;
  const index_t first_row = peel(&item, p.tiles_down) * TILE_ROWS;
  const index_t split = peel(&item, p.splits);
  a += a_start + batch_offset(p.result, p.a.strides, item);
  b += b_start + batch_offset(p.result, p.b.strides, item);

  // Each 32 items form a block of 4 by 8, which reads the fewest distinct quads from local memory.
  const int block = ITEM_ID / 32, blocks_across = (ITEMS_ACROSS + 7) / 8;
  const int across = block % blocks_across * 8 + ITEM_ID % 8;
  const int down = block / blocks_across * 4 + ITEM_ID / 8 % 4;

  Place a_lines[QUADS(TILE_ROWS) * 4], b_lines[QUADS(TILE_COLUMNS) * 4];
  find_lines(A_MODE, TILE_ROWS, p, p.a, first_row, a_lines);
  find_lines(B_MODE, TILE_COLUMNS, p, p.b, first_column, b_lines);
  Lanes a_quads[QUADS(TILE_ROWS)], b_quads[QUADS(TILE_COLUMNS)];

  index_t k = split * p.split_depth;
  const index_t end = k + min(p.split_depth, p.depth - k);
  fetch(A_MODE, TILE_ROWS, p, p.a, a, a_lines, k, end, a_quads);
  fetch(B_MODE, TILE_COLUMNS, p, p.b, b, b_lines, k, end, b_quads);
  c += c_start + split * p.split_stride + batch_offset(p.result, p.result.c, item);
  Quad sums[ITEM_ROWS][ITEM_COLUMNS / 4];
  EACH_ROW EACH_COLUMN_QUAD sums[i][j] = (Quad)((T)0);
#if ROUNDS
  // The sums move here every ROUND_DEPTH, and start afresh. An index that the compiler cannot work
  // out (k is never negative) keeps this array in memory, which leaves the registers to the sums.
  Quad totals[ITEM_ROWS + 1][ITEM_COLUMNS / 4];
#define TOTAL totals[i + (k < 0)][j]
  EACH_ROW EACH_COLUMN_QUAD TOTAL = (Quad)((T)0);
#endif
  for (int buffer = 0;;) {
    for (const index_t stop = ROUNDS ? min(k + ROUND_DEPTH, end) : end; k < stop;
         buffer ^= GROUP > 1) {
      stash(A_MODE, TILE_ROWS, a_quads, a_tiles[buffer]);
      stash(B_MODE, TILE_COLUMNS, b_quads, b_tiles[buffer]);
      BARRIER;
      k += TILE_DEPTH;
      fetch(A_MODE, TILE_ROWS, p, p.a, a, a_lines, k, end, a_quads);
      fetch(B_MODE, TILE_COLUMNS, p, p.b, b, b_lines, k, end, b_quads);
      UNROLL for (int step = 0; step < TILE_DEPTH; ++step) {
        Lanes rows[ITEM_ROWS / 4];
        Quad columns[ITEM_COLUMNS / 4];
        UNROLL for (int i = 0; i < ITEM_ROWS / 4; ++i) {
          rows[i].whole = a_tiles[buffer][step * PITCH(TILE_ROWS) + ROW_QUAD(i)];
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

  EACH_RESULT_QUAD {
    Lanes values;
    values.whole = sums[i][j];
#if ROUNDS
    values.whole += TOTAL;
#endif
#if ACCUMULATES && C_VECTOR
    values.whole += *(global Quad*)TARGET(0);
#elif ACCUMULATES
    EACH_RESULT_LANE if (IS_INSIDE(lane)) values.lanes[lane] += *TARGET(lane);
#endif
    union {
      PASTE(STORED, 4) whole;
      STORED lanes[4];
    } results;
    EACH_RESULT_LANE if (IS_INSIDE(lane)) {
      results.lanes[lane] = FINISH(values.lanes[lane], item, ROW, COLUMN + lane);
      if (!C_VECTOR) *TARGET(lane) = results.lanes[lane];
    }
    if (C_VECTOR) *(global PASTE(STORED, 4)*)TARGET(0) = results.whole;
  }
}
