// The item at the first update of a row applies all of that row's updates, for one column.

typedef struct {
  index_t count;
  Divisor width;
} Problem;

kernel void run(TENSOR(const long, targets), TENSOR(const long, order), TENSOR(const T, updates),
                TENSOR(T, result), Problem p) {
  index_t i = get_global_id(0);
  const index_t column = peel(&i, p.width);
  targets += targets_start;
  if (i >= p.count || (i > 0 && targets[i - 1] == targets[i])) return;
  const long row = targets[i];
  result += result_start + row * p.width.value + column;
  T value = *result;
  for (; i < p.count && targets[i] == row; ++i) {
    value =
        compute(0, value, updates[updates_start + order[order_start + i] * p.width.value + column]);
  }
  *result = value;
}
