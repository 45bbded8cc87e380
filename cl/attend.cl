// Attention in one launch. A group takes ROWS queries of one head, and goes through the keys KEYS
// at a time, so that no score is ever stored outside local memory. The softmax is online: when a
// block raises a query's greatest score, what has been summed so far is scaled down.
//
// A team of TEAM items shares ITEM_ROWS queries. Its members take turns along the keys in the first
// product, and along the columns of the values in the second. Both products are register tiles that
// read local memory four floats at a time.

// How a tensor is stored.
enum { SINGLE = 0, HALF = 1, BOOLEAN = 2, ALIGNED = 4 };

#define TEAMS (ROWS / ITEM_ROWS)
#define ITEMS (TEAMS * TEAM)
#define ITEM_KEYS (KEYS / TEAM)
#define VALUE_QUADS (TEAM * ITEM_QUADS)
// A row of `left` has a piece of a query, and later its weights, and then a slot for each member.
#define LEFT_PITCH ((KEYS + TEAM) / 4)
// `right` has a piece of each key, padded to spread them over the banks, and later whole values.
#define KEY_PITCH (PIECE_QUADS + 1)
#define VALUE_ROWS (KEYS * PIECE_QUADS / VALUE_QUADS)
#define FOR(i, count) TILE_LOOP for (int i = 0; i < count; ++i)

typedef struct {
  index_t batch[3], row, column;
} Pitches;

typedef struct {
  index_t queries, keys, depth, width;
  Divisor row_blocks, inner_batch, middle_batch;
  Pitches q, k, v, mask, result;
} Problem;

// One head's part of a tensor.
typedef struct {
  global uchar* bytes;
  index_t row_pitch, column_pitch, rows, columns;
  int storage;
} Matrix;

INLINE Matrix matrix_of(Problem p, index_t head, global const uchar* bytes, Pitches pitches,
                        index_t rows, index_t columns, int storage) {
  const index_t inner = peel(&head, p.inner_batch), middle = peel(&head, p.middle_batch);
  const index_t first =
      head * pitches.batch[0] + middle * pitches.batch[1] + inner * pitches.batch[2];
  global uchar* const start = (global uchar*)bytes;
  const Matrix matrix = {storage & BOOLEAN ? start + first
                         : storage & HALF  ? (global uchar*)((global ushort*)start + first)
                                           : (global uchar*)((global float*)start + first),
                         pitches.row,
                         storage & ALIGNED ? 1 : pitches.column,
                         rows,
                         columns,
                         storage};
  return matrix;
}

INLINE float read_one(Matrix m, index_t row, index_t column) {
  const index_t at = row * m.row_pitch + column * m.column_pitch;
  if (m.storage & BOOLEAN) return m.bytes[at];
  return m.storage & HALF ? vload_half(0, (global half*)m.bytes + at)
                          : ((global float*)m.bytes)[at];
}

// Zero outside the matrix.
INLINE float4 read_quad(Matrix m, index_t row, index_t column) {
  if (row >= m.rows || column >= m.columns) return 0;
  if (m.storage & ALIGNED) {
    const index_t at = row * m.row_pitch + column;
    return m.storage & HALF ? vloada_half4(0, (global half*)m.bytes + at)
                            : *(global float4*)((global float*)m.bytes + at);
  }
  float lanes[4];
  FOR(i, 4) lanes[i] = column + i < m.columns ? read_one(m, row, column + i) : 0;
  return (float4)(lanes[0], lanes[1], lanes[2], lanes[3]);
}

INLINE void write_quad(Matrix m, index_t row, index_t column, float4 values) {
  if (row >= m.rows || column >= m.columns) return;
  const index_t at = row * m.row_pitch + column * m.column_pitch;
  global half* const halves = (global half*)m.bytes + at;
  global float* const singles = (global float*)m.bytes + at;
  if (m.storage == (ALIGNED | HALF)) {
    vstorea_half4_rte(values, 0, halves);
  } else if (m.storage == ALIGNED) {
    *(global float4*)singles = values;
  } else {
    const float lanes[4] = {values.x, values.y, values.z, values.w};
    FOR(i, 4) {
      if (column + i >= m.columns) continue;
      if (m.storage == HALF) {
        vstore_half_rte(lanes[i], 0, halves + i * m.column_pitch);
      } else {
        singles[i * m.column_pitch] = lanes[i];
      }
    }
  }
}

// The group copies `rows` x `quads` from a matrix. All of an item's reads are in flight at once.
#define STAGE(to, pitch, rows, quads, matrix, first_row, first_column)                            \
  {                                                                                               \
    float4 held[(rows * quads + ITEMS - 1) / ITEMS];                                              \
    const int row = id / quads, place = id % quads, step = ITEMS / quads;                         \
    FOR(n, (rows + step - 1) / step) {                                                            \
      held[n] =                                                                                   \
          read_quad(matrix, first_row + min(row + n * step, rows - 1), first_column + 4 * place); \
    }                                                                                             \
    FOR(n, (rows + step - 1) / step) {                                                            \
      if (rows % step == 0 || row + n * step < rows)                                              \
        to[(row + n * step) * pitch + place] = held[n];                                           \
    }                                                                                             \
  }

#define ROW_OF(i) (team + (i) * TEAMS)
#define KEY_OF(j) (member + (j) * TEAM)
#define QUAD_OF(c) (member + (c) * TEAM)  // Of the columns of the values.
#define FLOATS_OF(i) ((local float*)(left + ROW_OF(i) * LEFT_PITCH))

// Combines what the members have left in the slots of row i.
#define COMBINE_SLOTS(result, i, combine)                                       \
  {                                                                             \
    local const float4* const slots = left + ROW_OF(i) * LEFT_PITCH + KEYS / 4; \
    float4 all = slots[0];                                                      \
    FOR(n, TEAM / 4 - 1) all = combine(all, slots[n + 1]);                      \
    result = combine(combine(all.x, all.y), combine(all.z, all.w));             \
  }
#define PLUS(a, b) ((a) + (b))

#if MASKED
#define MASK_PARAMETER TENSOR(const uchar, mask_bytes),
#else
#define MASK_PARAMETER
#endif
#define MATRIX(name, rows, columns, storage) \
  matrix_of(p, head, name##_bytes + name##_bytes_start, p.name, rows, columns, storage)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void run(
    TENSOR(const uchar, q_bytes), TENSOR(const uchar, k_bytes), TENSOR(const uchar, v_bytes),
    MASK_PARAMETER TENSOR(uchar, result_bytes), Problem p CONSTANT_PARAMETERS) {
  local float4 left[ROWS * LEFT_PITCH], right[KEYS * KEY_PITCH];
  // Neighbours share a key and next neighbours a query, which lets NVIDIA's local memory serve both
  // operands at twice the rate.
  const int id = get_local_id(0), member = id / 2 % TEAM, team = id / (2 * TEAM) * 2 + id % 2;
  index_t head = get_group_id(0);
  // Causal groups with later queries have more to do, so they start first.
  const index_t first_row = (p.row_blocks.value - 1 - peel(&head, p.row_blocks)) * ROWS;
  const Matrix q = MATRIX(q, p.queries, p.depth, Q_STORAGE),
               k = MATRIX(k, p.keys, p.depth, K_STORAGE);
  const Matrix v = MATRIX(v, p.keys, p.width, V_STORAGE);
  const float scale = given_scale(0 given_scale_CONSTANTS);
  // Without a mask, scores are only scaled on their way into exp2.
  const float exponent = MASKED ? M_LOG2E_F : scale * M_LOG2E_F;

  float greatest[ITEM_ROWS], totals[ITEM_ROWS];  // A total is over this member's keys alone.
  float4 sums[ITEM_ROWS][ITEM_QUADS];
  FOR(i, ITEM_ROWS) {
    greatest[i] = -INFINITY, totals[i] = 0;
    FOR(c, ITEM_QUADS) sums[i][c] = 0;
  }

  const index_t seen = CAUSAL ? min(first_row + ROWS, p.keys) : p.keys;
  for (index_t first_key = 0; first_key < seen; first_key += KEYS) {
    float scores[ITEM_ROWS][ITEM_KEYS];
    FOR(i, ITEM_ROWS) FOR(j, ITEM_KEYS) scores[i][j] = 0;
    for (index_t first = 0; first < p.depth; first += 4 * PIECE_QUADS) {
      barrier(CLK_LOCAL_MEM_FENCE);
      STAGE(left, LEFT_PITCH, ROWS, PIECE_QUADS, q, first_row, first)
      STAGE(right, KEY_PITCH, KEYS, PIECE_QUADS, k, first_key, first)
      barrier(CLK_LOCAL_MEM_FENCE);
      const int quads = min((p.depth - first + 3) / 4, (index_t)PIECE_QUADS);
#pragma unroll 2
      for (int d = 0; d < quads; ++d) {
        float4 a[ITEM_ROWS];
        FOR(i, ITEM_ROWS) a[i] = left[ROW_OF(i) * LEFT_PITCH + d];
        FOR(j, ITEM_KEYS) {
          const float4 b = right[KEY_OF(j) * KEY_PITCH + d];
          FOR(i, ITEM_ROWS)
          scores[i][j] = scores[i][j] + a[i].x * b.x + a[i].y * b.y + a[i].z * b.z + a[i].w * b.w;
        }
      }
    }

#if MASKED
    const Matrix mask = MATRIX(mask, p.queries, p.keys, MASK_STORAGE);
    FOR(i, ITEM_ROWS) FOR(j, ITEM_KEYS) {
      const float given =
          read_one(mask, MASK_HAS_ROWS ? min(first_row + ROW_OF(i), p.queries - 1) : 0,
                   min(first_key + KEY_OF(j), p.keys - 1));
      const float score = scores[i][j] * scale;
      scores[i][j] = MASK_STORAGE != BOOLEAN ? score + given : given != 0 ? score : -INFINITY;
    }
#endif
    FOR(i, ITEM_ROWS) {
      const index_t end = CAUSAL ? min(first_row + ROW_OF(i) + 1, p.keys) : p.keys;
      float most = greatest[i];  // NaN need not be found here: it reaches the sums anyway.
      FOR(j, ITEM_KEYS) {
        if (first_key + KEY_OF(j) >= end) scores[i][j] = -INFINITY;
        most = fmax(most, scores[i][j]);
      }
      FLOATS_OF(i)[KEYS + member] = most;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float fading[ITEM_ROWS];
    FOR(i, ITEM_ROWS) {
      const float before = greatest[i];
      COMBINE_SLOTS(greatest[i], i, fmax)
      const float shift = greatest[i] == -INFINITY ? 0 : greatest[i];
      float total = 0;
      FOR(j, ITEM_KEYS) total += FLOATS_OF(i)[KEY_OF(j)] = exp2((scores[i][j] - shift) * exponent);
      fading[i] = exp2((before - shift) * exponent);
      totals[i] = totals[i] * fading[i] + total;
    }

    // A block is summed apart, which keeps long sums accurate.
    float4 block[ITEM_ROWS][ITEM_QUADS];
    FOR(i, ITEM_ROWS) FOR(c, ITEM_QUADS) block[i][c] = 0;
    const int count = min(p.keys - first_key, (index_t)KEYS);
    for (int first = 0; first < count; first += VALUE_ROWS) {
      STAGE(right, VALUE_QUADS, VALUE_ROWS, VALUE_QUADS, v, first_key + first, 0)
      barrier(CLK_LOCAL_MEM_FENCE);
      const int quads = min(count - first + 3, VALUE_ROWS) / 4;
#pragma unroll 2
      for (int d = 0; d < quads; ++d) {
        float4 a[ITEM_ROWS];
        FOR(i, ITEM_ROWS) a[i] = left[ROW_OF(i) * LEFT_PITCH + first / 4 + d];
        FOR(c, ITEM_QUADS) {
          float4 b[4];
          FOR(n, 4) b[n] = right[(4 * d + n) * VALUE_QUADS + QUAD_OF(c)];
          FOR(i, ITEM_ROWS)
          block[i][c] = block[i][c] + a[i].x * b[0] + a[i].y * b[1] + a[i].z * b[2] + a[i].w * b[3];
        }
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    FOR(i, ITEM_ROWS) FOR(c, ITEM_QUADS) sums[i][c] = sums[i][c] * fading[i] + block[i][c];
  }

#if CAUSAL
  // The keys that were skipped have weights of zero, which make NaN of a value that is not finite.
  FOR(c, ITEM_QUADS) {
    float4 zeros = 0;
#pragma unroll 4
    for (index_t key = seen + team; key < p.keys; key += TEAMS)
      zeros += read_quad(v, key, 4 * QUAD_OF(c)) * 0;
    right[team * VALUE_QUADS + QUAD_OF(c)] = zeros;
  }
#endif
  FOR(i, ITEM_ROWS) FLOATS_OF(i)[KEYS + member] = totals[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  const Matrix result = MATRIX(result, p.queries, p.width, RESULT_STORAGE);
  FOR(i, ITEM_ROWS) COMBINE_SLOTS(totals[i], i, PLUS);
  FOR(c, ITEM_QUADS) {
    float4 zeros = 0;
    FOR(n, CAUSAL * TEAMS) zeros += right[n * VALUE_QUADS + QUAD_OF(c)];
    FOR(i, ITEM_ROWS) {
      const float factor = SAFE && totals[i] == 0 ? 0 : 1 / totals[i];
      write_quad(result, first_row + ROW_OF(i), 4 * QUAD_OF(c), sums[i][c] * factor + zeros);
    }
  }
}
