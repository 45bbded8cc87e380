// How a work-group of GROUP items reads the factors of a TILE_ROWS x TILE_COLUMNS tile of a
// product, TILE_DEPTH of the depth at a time: shared by gemm.cl and gemm_tensor.cl.
//
// The two factors are read by the same code, in runs of RUN elements of type FACTOR. A "line" is a
// row of a or a column of b, and A_MODE and B_MODE are made of these flags:
#define ALONG_DEPTH 1  // A run is steps of the depth in one line, not one step in several lines.
#define VECTOR 2       // A run is contiguous and aligned, and never crosses an edge.
#define PATCHES 4      // The factor is the matrix of conv.cl.
#define REGIONS 8      // The lines are the pixels of regions.cl.

#define RUNS(lines) ((lines) * TILE_DEPTH / RUN / GROUP)  // That each item moves.
// Constant bounds let a loop be unrolled before it is inlined, which keeps its arrays in registers.
#define EACH_RUN(lines)                                           \
  UNROLL for (int q = 0; q < RUNS(TILE_ROWS + TILE_COLUMNS); ++q) \
    if (q < RUNS(lines))
#define EACH_IN_RUN UNROLL for (int i = 0; i < RUN; ++i)

#if GROUP == 1  // Each item has a tile to itself, in a group of any size.
#define GROUP_ATTRIBUTE
#define TILE_ID get_global_id(0)
#define ITEM_ID 0u
#else
#define GROUP_ATTRIBUTE __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define TILE_ID get_group_id(0)
#define ITEM_ID ((uint)get_local_id(0) % GROUP)
#endif

typedef union {
  PASTE(FACTOR, RUN) whole;
  FACTOR lanes[RUN];
} Run;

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
#elif BLOCK
  Regions regions;
#endif
} Problem;

// A group's share: one tile of one batch item, over one piece of the depth.
typedef struct {
  index_t item, first_row, first_column, split, begin, end;
} Share;

INLINE Share find_share(Problem p) {
  Share share;
  share.item = TILE_ID;
  share.first_column = peel(&share.item, p.tiles_across) * TILE_COLUMNS;
  share.first_row = peel(&share.item, p.tiles_down) * TILE_ROWS;
  share.split = peel(&share.item, p.splits);
  share.begin = share.split * p.split_depth;
  share.end = share.begin + min(p.split_depth, p.depth - share.begin);
  return share;
}

// Where in a tile of `lines` lines this item's run number q begins.
INLINE int run_line(int mode, int lines, int q) {
  const uint index = ITEM_ID + q * GROUP;
  return mode & ALONG_DEPTH ? index / (TILE_DEPTH / RUN) : index % (lines / RUN) * RUN;
}
INLINE int run_step(int mode, int lines, int q) {
  const uint index = ITEM_ID + q * GROUP;
  return mode & ALONG_DEPTH ? index % (TILE_DEPTH / RUN) * RUN : index / (lines / RUN);
}

// Lines past the edge repeat the last ones; their results are never stored.
INLINE Place find_line(int mode, Problem p, Factor factor, index_t first, index_t own) {
  index_t line = min(first + own, factor.lines - (mode == VECTOR ? RUN : 1));
#if CONVOLUTION
  if (mode & PATCHES) return window_corner(p.patches, line);
#elif BLOCK
  if (mode & REGIONS) line = region_pixel(p.regions, first, own);
#endif
  const Place place = {mode == VECTOR ? line : line * factor.strides.row, 0, 0};
  return place;
}

INLINE void find_lines(int mode, int lines, Problem p, Factor factor, index_t first,
                       Place* places) {
  EACH_RUN(lines) EACH_IN_RUN {
    const int own = run_line(mode, lines, q) + (mode & ALONG_DEPTH ? 0 : i);
    places[q * RUN + i] = find_line(mode, p, factor, first, own);
  }
}

// Says whether step k of a line holds data, not zero, and where.
INLINE bool find_element(int mode, Problem p, Factor factor, Place line, index_t k, index_t end,
                         index_t* offset) {
#if CONVOLUTION
  if (mode & PATCHES) {
    const Place tap = window_tap(p.patches, k, mode & ALONG_DEPTH);
    *offset = line.offset + tap.offset;
    return (k < end) & is_in_image(p.patches, line, tap);
  }
#endif
  *offset = line.offset + (mode & ALONG_DEPTH && mode & VECTOR ? k : k * factor.strides.column);
  return k < end;
}

// Reads this item's runs of the steps from k on.
INLINE void fetch(int mode, int lines, Problem p, Factor factor, global const FACTOR* data,
                  const Place* places, index_t k, index_t end, Run* runs) {
  EACH_RUN(lines) {
    const index_t step = k + run_step(mode, lines, q);
    index_t offset;
    runs[q].whole = (PASTE(FACTOR, RUN))((FACTOR)0);
    if (mode & VECTOR) {
      if (find_element(mode, p, factor, places[q * RUN], step, end, &offset)) {
        runs[q].whole = *(global const PASTE(FACTOR, RUN)*)(data + offset);
      }
      continue;
    }
    EACH_IN_RUN {
      if (find_element(mode, p, factor, places[q * RUN + i], step + (mode & ALONG_DEPTH ? i : 0),
                       end, &offset)) {
        runs[q].lanes[i] = data[offset];
      }
    }
  }
}
