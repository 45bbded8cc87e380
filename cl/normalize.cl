// A team normalises one contiguous row. Each member keeps its first HELD vectors in registers, so a
// row of usual length is read once; the rest of a longer one is read again in each pass.

enum { SOFTMAX, SAFE_SOFTMAX, LOG_SOFTMAX, STANDARDIZE, ROOT_MEAN_SQUARE, UNIT_LENGTH };

typedef struct {
  Layout rows;
  index_t length;
  Divisor team, width;
  index_t strides[SOURCES + 1][2];
} Problem;

typedef VECTOR_OF(T) Vector;
typedef RUN_OF(T) Run;
typedef RUN_OF(RESULT) StoredRun;

INLINE Vector load(global const RESULT* pointer) {
  StoredRun stored;
  stored.whole = *(global const VECTOR_OF(RESULT)*)pointer;
  Run x;
  EACH_LANE x.lanes[lane] = WIDENED(stored.lanes[lane]);
  return x.whole;
}

INLINE void store(global RESULT* pointer, Vector values) {
  Run x;
  x.whole = values;
  StoredRun stored;
  EACH_LANE stored.lanes[lane] = NARROWED(x.lanes[lane]);
  *(global VECTOR_OF(RESULT)*)pointer = stored.whole;
}

// Runs `body` with each of this member's vectors as x, at position k.
#define EACH_VECTOR(body)                                                          \
  UNROLL for (int i = 0; i < HELD; ++i) {                                          \
    const index_t k = (member + i * team) * WIDTH;                                 \
    Run x = held[i];                                                               \
    if (k < length) body;                                                          \
  }                                                                                \
  _Pragma("unroll 4") for (index_t k = (member + HELD * team) * WIDTH; k < length; \
                           k += team * WIDTH) {                                    \
    Run x;                                                                         \
    x.whole = load(FIRST(0) + k);                                                  \
    body;                                                                          \
  }
#define TEAM_SUM(total, term)           \
  T total = 0;                          \
  EACH_VECTOR({                         \
    Run terms;                          \
    terms.whole = term;                 \
    T sum = 0;                          \
    EACH_LANE sum += terms.lanes[lane]; \
    total += sum;                       \
  })                                    \
  TEAM_COMBINE(total, shared, team, member, PLUS)

// A weight's or a bias's values at position k.
INLINE Vector affine(global const T* values, Divisor width, index_t part_stride, index_t stride,
                     index_t k) {
  const index_t inside = peel(&k, width);
  values += k * part_stride;
  return stride ? *(global const Vector*)(values + inside) : (Vector)(*values);
}
#define AFFINE(i) affine(FIRST(i), p.width, p.strides[i][0], p.strides[i][1], k)

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(RESULT, result), Problem p CONSTANT_PARAMETERS) {
  local T shared[MAX_GROUP];
  index_t row = get_global_id(0), offsets[SOURCES + 1], inner[2];
  const index_t team = p.team.value, member = peel(&row, p.team);
  const index_t length = row < p.rows.size ? p.length : 0;
  locate(p.rows, min(row, p.rows.size - 1), 1, offsets, inner);
  const T given = parameter(0 parameter_CONSTANTS);
  Run held[HELD];
  UNROLL for (int i = 0; i < HELD; ++i) {
    const index_t k = (member + i * team) * WIDTH;
    held[i].whole = k < length ? load(FIRST(0) + k) : (Vector)((T)0);
  }

  T shift = 0, factor;
  if (KIND <= LOG_SOFTMAX) {
    shift = -INFINITY;  // NaN need not be found here: it reaches the sum anyway.
    EACH_VECTOR(EACH_LANE shift = fmax(shift, x.lanes[lane]))
    TEAM_COMBINE(shift, shared, team, member, fmax);
    if (KIND == SAFE_SOFTMAX && shift == -INFINITY) shift = 0;
    TEAM_SUM(powers, exp((x.whole - shift) * given));
    factor = KIND == LOG_SOFTMAX                   ? log(powers)
             : KIND == SAFE_SOFTMAX && powers == 0 ? 0
                                                   : 1 / powers;
  } else {
    if (KIND == STANDARDIZE) {
      const T a = WIDENED(*FIRST(0)), b = WIDENED(FIRST(0)[p.length / 2]),
              c = WIDENED(FIRST(0)[p.length - 1]);
      const T pivot = fmax(fmin(a, b), fmin(fmax(a, b), c));
      barrier(CLK_GLOBAL_MEM_FENCE);  // In place, other members overwrite those three.
      TEAM_SUM(total, x.whole - pivot);
      shift = pivot + total / p.length;
    }
    TEAM_SUM(squares, (x.whole - shift) * (x.whole - shift));
    factor = 1 / (KIND == UNIT_LENGTH ? MAXIMUM(sqrt(squares), given)
                                      : sqrt(squares / p.length + given));
  }

#if SOURCES == 3
#define FINISH(y) (y) * AFFINE(1) + AFFINE(2)
#elif SOURCES == 2
#define FINISH(y) (y) * AFFINE(1)
#else
#define FINISH(y) (y)
#endif
  result += result_start + offsets[SOURCES];
  EACH_VECTOR({
    const Vector centred = x.whole - shift;
    store(result + k, FINISH(KIND == LOG_SOFTMAX
                                 ? centred - factor
                                 : (KIND < LOG_SOFTMAX ? exp(centred * given) : centred) * factor));
  })
}
