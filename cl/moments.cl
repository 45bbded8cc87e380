// An item sums up WIDTH neighbouring lines, with a BLOCK of loads in flight.

typedef struct {
  Layout lines;
  index_t length, stride, result_stride;
} Problem;

typedef VECTOR_OF(T) Vector;

#define EACH_STEP UNROLL for (int i = 0; i < BLOCK; ++i)
#define IS_INSIDE (k + i < p.length)

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(T, result), Problem p CONSTANT_PARAMETERS) {
  if (get_global_id(0) >= p.lines.size) return;
  index_t offsets[2], inner[2];
  locate(p.lines, get_global_id(0), 1, offsets, inner);
  const T scale = parameter(0 parameter_CONSTANTS);
  Vector shift = (Vector)(LOWEST), total = (Vector)((T)0), sum = total;
  for (index_t k = 0; k < p.length; k += BLOCK) {
    Vector x[BLOCK];
    EACH_STEP x[i] = *(global const Vector*)(FIRST(0) + min(k + i, p.length - 1) * p.stride);
    if (POWERS) {
      const Vector before = shift;  // NaN need not be found here: it reaches the sum anyway.
      EACH_STEP shift = fmax(shift, x[i]);
      total *= exp((before - shift) * scale);
      EACH_STEP if (IS_INSIDE) total += exp((x[i] - shift) * scale);
      continue;
    }
    if (k == 0) {
      shift = (Vector)((T)0);
      EACH_STEP shift += x[i] - x[0];
      shift = x[0] + shift / (T)BLOCK;
    }
    EACH_STEP if (IS_INSIDE) {
      sum += x[i] - shift;
      total += (x[i] - shift) * (x[i] - shift);
    }
  }
  const Vector offset = sum / (T)p.length;
  result += result_start + offsets[1];
  *(global Vector*)result = shift + offset;
  *(global Vector*)(result + p.result_stride) = total == (T)INFINITY ? total : total - sum * offset;
  *(global Vector*)(result + 2 * p.result_stride) = (Vector)((T)p.length);
}
