// result = source 0, moved on by the index in source 1. An item moves REPEATS of UNIT at a time,
// which is one element or a vector of them. With CHECKS, an invalid index sets a flag.

typedef struct {
  Layout layout;
  index_t size, stride;
#if STAGED
  index_t length, piece, index_stride, result_stride;
#endif
} Problem;

#define EACH_REPEAT UNROLL for (int r = 0; r < REPEATS; ++r)

#if CHECKS
#define FLAG_PARAMETER TENSOR(int, flag),
#define IS_VALID(index) (((index) >= -p.size && (index) < p.size) || (flag[flag_start] = 1, false))
#else
#define FLAG_PARAMETER
#define IS_VALID(index) true
#endif
#define POSITION(index) \
  (!IS_VALID(index) ? 0 : (index) < 0 ? (index_t)(index) + p.size : (index_t)(index))

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(RESULT, result), FLAG_PARAMETER Problem p) {
  const index_t spacing = get_local_size(0);
  index_t offsets[3], inner[2];
  INDEX indices[REPEATS];
  UNIT values[REPEATS];
#if STAGED
  // A group makes one piece of a row, from a copy of all that the row's indices can reach. The
  // cache serves scattered reads one line at a time, and local memory many at once.
  local UNIT line[CAPACITY];
  locate(p.layout, get_group_id(0), 1, offsets, inner);
  for (index_t start = get_local_id(0); start < p.size; start += REPEATS * spacing) {
    EACH_REPEAT values[r] = FIRST(0)[min(start + r * spacing, p.size - 1) * p.stride];
    EACH_REPEAT if (start + r * spacing < p.size) line[start + r * spacing] = values[r];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const index_t count = min(p.piece, p.length - inner[0] * p.piece);
  result += result_start + offsets[2];
  for (index_t start = get_local_id(0); start < count; start += REPEATS * spacing) {
    EACH_REPEAT indices[r] = FIRST(1)[min(start + r * spacing, count - 1) * p.index_stride];
    EACH_REPEAT if (start + r * spacing < count) result[(start + r * spacing) * p.result_stride] =
        line[POSITION(indices[r])];
  }
#else
  const index_t start = get_group_id(0) * REPEATS * spacing + get_local_id(0);
  index_t sources[REPEATS], targets[REPEATS];
  EACH_REPEAT {
    locate(p.layout, min(start + r * spacing, p.layout.size - 1), 1, offsets, inner);
    indices[r] = *FIRST(1);
    sources[r] = offsets[0];
    targets[r] = offsets[2];
  }
  EACH_REPEAT sources[r] += POSITION(indices[r]) * p.stride;
  EACH_REPEAT values[r] = *(global const UNIT*)(source0 + source0_start + sources[r]);
  EACH_REPEAT if (start + r * spacing < p.layout.size) *
      (global UNIT*)(result + result_start + targets[r]) = values[r];
#endif
}
