// A work-group copies one tile, and then updates it while it is still in cache. The item at the
// first update of a row applies all of that row's, for one column. Columns are WIDTH elements wide.

typedef struct {
  index_t rows, width, count, position_bits, tile_rows;
  Divisor tile_width, tiles_across;
} Problem;

typedef VECTOR_OF(T) Vector;

#define ROW_OF(i) (index_t)(keys[i] >> p.position_bits)
#define AT(pointer, row) ((global Vector*)(pointer + pointer##_start))[(row) * p.width + column]
// Runs `body` for each of this item's cells of the tile.
#define EACH_CELL(body)                                     \
  UNROLL for (int r = 0; r < REPEATS; ++r) {                \
    index_t row = id + r * group;                           \
    const index_t column = left + peel(&row, p.tile_width); \
    if ((row += top) < bottom && column < p.width) body;    \
  }

INLINE index_t first_update_from(index_t row, global const long* keys, Problem p) {
  index_t low = 0;
  for (index_t high = p.count; low < high;) {
    const index_t middle = low + (high - low) / 2;
    if (ROW_OF(middle) < row) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

kernel void run(TENSOR(const T, x), TENSOR(const long, keys), TENSOR(const T, updates),
                TENSOR(T, result), Problem p) {
  const index_t id = get_local_id(0), group = get_local_size(0);
  index_t band = get_group_id(0);
  const index_t left = peel(&band, p.tiles_across) * p.tile_width.value;
  const index_t top = band * p.tile_rows, bottom = min(top + p.tile_rows, p.rows);
  Vector copied[REPEATS];
  EACH_CELL(copied[r] = AT(x, row))
  keys += keys_start;
  const index_t first = first_update_from(top, keys, p), end = first_update_from(bottom, keys, p);
  EACH_CELL(AT(result, row) = copied[r])
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (index_t cell = id; cell < (end - first) * p.tile_width.value; cell += group) {
    index_t i = cell;
    const index_t column = left + peel(&i, p.tile_width), row = ROW_OF(i += first);
    if (column >= p.width || (i > first && ROW_OF(i - 1) == row)) continue;
    RUN_OF(T) value, update;
    value.whole = AT(result, row);
    for (; i < end && ROW_OF(i) == row; ++i) {
      update.whole = AT(updates, (index_t)(keys[i] - ((long)row << p.position_bits)));
      EACH_LANE value.lanes[lane] = compute(0, value.lanes[lane], update.lanes[lane]);
    }
    AT(result, row) = value.whole;
  }
}
