// result = source 0, moved on by the index in source 1. An item moves REPEATS of UNIT, which is one
// element or a vector of them.

typedef struct {
  Layout layout;
  index_t size, stride;
} Problem;

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(RESULT, result), Problem p) {
  const index_t spacing = get_local_size(0),
                start = get_group_id(0) * REPEATS * spacing + get_local_id(0);
  UNIT values[REPEATS];
  index_t targets[REPEATS];
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    index_t offsets[3], inner[2];
    locate(p.layout, min(start + r * spacing, p.layout.size - 1), 1, offsets, inner);
    const index_t index = *FIRST(1);
    values[r] = *(global const UNIT*)(FIRST(0) + (index < 0 ? index + p.size : index) * p.stride);
    targets[r] = offsets[2];
  }
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    if (start + r * spacing < p.layout.size)
      *(global UNIT*)(result + result_start + targets[r]) = values[r];
  }
}
