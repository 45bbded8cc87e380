// Adds up the partial sums of a product whose depth was split, and finishes it.

typedef struct {
  Result result;
  index_t splits, size;
  Divisor columns, rows;
} Problem;

kernel void run(TENSOR(const T, partial), BIAS_PARAMETER TENSOR(STORED, c),
                Problem p CONSTANT_PARAMETERS) {
  index_t item = get_global_id(0);
  if (item >= p.size) return;
  partial += partial_start + item;
  T sum = 0;
#pragma unroll 4
  for (index_t split = 0; split < p.splits; ++split) sum += partial[split * p.size];
  const index_t column = peel(&item, p.columns), row = peel(&item, p.rows);
  const Target t = TARGET_OF(item);
  if (ACCUMULATES) sum += WIDENED(*result_at(t, row, column));
  if (BIASED) sum += WIDENED(*bias_at(t, row, column));
  *result_at(t, row, column) = finish(t, row, column, sum CONSTANTS);
}
