// result = compute(sources...), where a source's access (see strided.cl) is:
//   VECTOR  contiguous and aligned along the last axis
//   SPLAT   the same along the last axis
//   GATHER  any strides
//   ACROSS  contiguous along the second-last axis (only with TILE)

#ifndef TILE

// A work-item handles REPEATS runs of WIDTH elements. All its loads come before its first store, so
// that they are in flight together.

// Only a single axis may end in a short run.
#define RUN_LENGTH(first) (RANK > 1 ? WIDTH : (int)min((index_t)WIDTH, layout.size - first))

#define DECLARE(i, type, access) RUN_OF(type) run##i[REPEATS];
#define LOAD(i, type, access) LOAD_##access(i, type)
#define LOAD_VALUE(i, type) EACH_LANE run##i[r].lanes[lane] = source##i;
#define LOAD_SPLAT(i, type) EACH_LANE run##i[r].lanes[lane] = *FIRST(i);
#define LOAD_GATHER(i, type) \
  EACH_LANE run##i[r].lanes[lane] = FIRST(i)[min(lane, length - 1) * layout.strides[i][RANK - 1]];
#define LOAD_VECTOR(i, type)                                    \
  if (length == WIDTH) {                                        \
    run##i[r].whole = *(global const VECTOR_OF(type)*)FIRST(i); \
  } else {                                                      \
    LOAD_GATHER(i, type)                                        \
  }
#define ARGUMENT(i, type, access) , run##i[r].lanes[lane]

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(RESULT, result), Layout layout CONSTANT_PARAMETERS) {
  const index_t spacing = get_local_size(0) * WIDTH;
  const index_t start = get_group_id(0) * REPEATS * spacing + get_local_id(0) * WIDTH;
  EACH_SOURCE(DECLARE)
  index_t targets[REPEATS];
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    const index_t first = start + r * spacing;
    if (first >= layout.size) break;
    const int length = RUN_LENGTH(first);
    index_t offsets[SOURCES + 1], inner[2];
    locate(layout, first, 1, offsets, inner);
    EACH_SOURCE(LOAD)
    targets[r] = offsets[SOURCES];
  }
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    const index_t first = start + r * spacing;
    if (first >= layout.size) break;
    const int length = RUN_LENGTH(first);
    RUN_OF(RESULT) values;
    EACH_LANE values.lanes[lane] = compute(0 EACH_SOURCE(ARGUMENT) compute_CONSTANTS);
    global RESULT* target = result + result_start + targets[r];
    if (length == WIDTH) {
      *(global VECTOR_OF(RESULT)*)target = values.whole;
    } else {
      EACH_LANE if (lane < length) target[lane] = values.lanes[lane];
    }
  }
}

#else

// A work-group handles one TILE x TILE square of the last two axes. Sources that lie across it are
// turned in local memory, so that every global access is coalesced. The extra column there keeps a
// column's elements in different banks.

#define EACH_LINE                                           \
  UNROLL for (int step = 0, line = first_line; step < TILE; \
              step += GROUP / TILE, line += GROUP / TILE)
#define AT(i, row, column) \
  ((row) * layout.strides[i][RANK - 2] + (column) * layout.strides[i][RANK - 1])

#define STAGE(i, type, access) STAGE_##access(i, type)
#define STAGE_VALUE(i, type)
#define STAGE_GATHER(i, type)
#define STAGE_ACROSS(i, type)           \
  local type square##i[TILE][TILE + 1]; \
  EACH_LINE if (lane < rows && line < columns) square##i[line][lane] = FIRST(i)[AT(i, lane, line)];
#define ARGUMENT(i, type, access) , ARGUMENT_##access(i)
#define ARGUMENT_VALUE(i) source##i
#define ARGUMENT_GATHER(i) FIRST(i)[AT(i, line, lane)]
#define ARGUMENT_ACROSS(i) square##i[lane][line]

typedef struct {
  Layout tiles;
  index_t rows, columns;
} Problem;

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void run(EACH_SOURCE(PARAMETER)
                                                                       TENSOR(RESULT, result),
                                                                   Problem p CONSTANT_PARAMETERS) {
  const Layout layout = p.tiles;
  index_t offsets[SOURCES + 1], corner[2];
  locate(layout, get_group_id(0), TILE, offsets, corner);
  const int rows = min((index_t)TILE, p.rows - corner[1]);
  const int columns = min((index_t)TILE, p.columns - corner[0]);
  const int lane = get_local_id(0) % TILE, first_line = get_local_id(0) / TILE;
  EACH_SOURCE(STAGE)
  barrier(CLK_LOCAL_MEM_FENCE);
  result += result_start + offsets[SOURCES];
  EACH_LINE if (line < rows && lane < columns) {
    result[AT(SOURCES, line, lane)] = compute(0 EACH_SOURCE(ARGUMENT) compute_CONSTANTS);
  }
}

#endif
