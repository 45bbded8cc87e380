// Makes sorted runs in each row of keys. Only the first `wanted` of a run are ever written or read.

typedef struct {
  index_t rows, length, wanted, result_stride;
  Divisor run, runs, pieces;
} Problem;

#if !MERGES

// A work-group sorts BLOCK keys, which are one run or several, with a bitonic network.
kernel void run(TENSOR(const T, keys), TENSOR(T, result), Problem p) {
  local T block[BLOCK];
  const int id = get_local_id(0), group = get_local_size(0);
  for (int i = id; i < BLOCK; i += group) {
    index_t row = get_group_id(0) * BLOCK + i;
    const index_t inside = peel(&row, p.run), k = peel(&row, p.runs) * p.run.value + inside;
    block[i] = row < p.rows && k < p.length ? keys[keys_start + row * p.length + k] : LAST;
  }
  for (int half_size = 1; half_size < p.run.value; half_size *= 2) {
    for (int distance = half_size; distance > 0; distance /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      for (int pair = id; pair < BLOCK / 2; pair += group) {
        const int low = 2 * pair - (pair & (distance - 1)),
                  high = low ^ (distance == half_size ? 2 * distance - 1 : distance);
        const T a = block[low], b = block[high];
        block[low] = min(a, b);
        block[high] = max(a, b);
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = id; i < BLOCK; i += group) {
    index_t row = get_group_id(0) * BLOCK + i;
    const index_t inside = peel(&row, p.run), k = peel(&row, p.runs) * p.run.value + inside;
    if (row < p.rows && k < p.length && inside < p.wanted)
      result[result_start + row * p.result_stride + k] = block[i];
  }
}

#else

// An item finds where its MERGED outputs begin in the two halves of a run, and merges from there.
kernel void run(TENSOR(const T, keys), TENSOR(T, result), Problem p) {
  index_t row = get_global_id(0);
  const index_t first = peel(&row, p.pieces) * MERGED, start = peel(&row, p.runs) * p.run.value;
  const index_t half_size = p.run.value / 2, most = min(half_size, p.wanted);
  const index_t a_size = min(p.length - start, most),
                b_size = clamp(p.length - start - half_size, (index_t)0, most);
  const index_t end = min(first + MERGED, min(a_size + b_size, p.wanted));
  if (row >= p.rows || first >= end) return;
  global const T *a = keys + keys_start + row * p.length + start, *b = a + half_size;
  index_t i = max(first - b_size, (index_t)0);
  for (index_t high = min(first, a_size); i < high;) {
    const index_t middle = i + (high - i) / 2;
    if (a[middle] <= b[first - 1 - middle]) {
      i = middle + 1;
    } else {
      high = middle;
    }
  }
  result += result_start + row * p.result_stride + start;
  for (index_t k = first; k < end; ++k) {
    const T from_a = i < a_size ? a[i] : LAST, from_b = k - i < b_size ? b[k - i] : LAST;
    result[k] = min(from_a, from_b);
    i += from_a <= from_b;
  }
}

#endif
