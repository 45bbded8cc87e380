// Each work-group copies part of one input. Sizes and strides count UNITs.

typedef struct {
  index_t first_group, column, stride;
  Divisor width;
} Input;

typedef struct {
  index_t rows, stride;
  Input inputs[INPUTS];
} Problem;

#define PARAMETER(i) TENSOR(const ELEMENT, source##i),
#define CHOOSE(i)                                                 \
  if (group >= p.inputs[i].first_group) {                         \
    input = p.inputs[i];                                          \
    source = (global const UNIT*)(source##i + source##i##_start); \
  }

kernel void run(EACH_INPUT(PARAMETER) TENSOR(ELEMENT, result), Problem p) {
  const index_t group = get_group_id(0), spacing = get_local_size(0);
  Input input;
  global const UNIT* source;
  EACH_INPUT(CHOOSE)
  const index_t size = p.rows * input.width.value,
                start = (group - input.first_group) * REPEATS * spacing + get_local_id(0);
  UNIT values[REPEATS];
  index_t targets[REPEATS];
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    index_t row = min(start + r * spacing, size - 1);
    const index_t column = peel(&row, input.width);
    values[r] = source[row * input.stride + column];
    targets[r] = row * p.stride + input.column + column;
  }
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    if (start + r * spacing < size) ((global UNIT*)(result + result_start))[targets[r]] = values[r];
  }
}
