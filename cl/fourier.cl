// Stockham's transform in local memory. A work-group takes one signal, or several short ones; in
// each pass an item makes one output at a time from `radix` inputs.

typedef PASTE(T, 2) Complex;

typedef struct {
  Divisor done, radix;  // The pass joins transforms of length `done`, `radix` at a time.
} Pass;

typedef struct {
  Layout signals;
  Divisor size;
  index_t per_group, outputs, parts, pass_count;
  index_t stride, part_stride, result_stride, result_part_stride;
  Pass passes[MAX_PASSES];
} Problem;

#define EACH_ELEMENT \
  for (index_t i = get_local_id(0); i < count * p.size.value; i += get_local_size(0))

kernel void run(TENSOR(const T, x), TENSOR(const T, roots), TENSOR(T, result), Problem p) {
  local Complex buffers[2][CAPACITY];
  const index_t first = get_group_id(0) * p.per_group,
                count = min(p.per_group, p.signals.size - first);
  index_t offsets[2], inner[2];
  EACH_ELEMENT {
    index_t signal = i;
    const index_t k = peel(&signal, p.size);
    locate(p.signals, first + signal, 1, offsets, inner);
    global const T* from = x + x_start + offsets[0] + k * p.stride;
    buffers[0][i] = (Complex)(from[0], p.parts == 2 ? from[p.part_stride] : 0);
  }
  UNROLL for (int n = 0; n < MAX_PASSES; ++n) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const Pass pass = p.passes[n];
    const index_t gap = quotient(p.size.value, pass.radix), turn = quotient(gap, pass.done);
    if (n < p.pass_count) EACH_ELEMENT {
        index_t signal = i, block = peel(&signal, p.size);
        const index_t k = peel(&block, pass.done),
                      step = (k + peel(&block, pass.radix) * pass.done.value) * turn;
        local const Complex* from =
            buffers[n % 2] + signal * p.size.value + block * pass.done.value + k;
        Complex sum = from[0];
        for (index_t t = 1, root = step; t < pass.radix.value; ++t) {
          const Complex z = from[t * gap], w = ((global const Complex*)(roots + roots_start))[root];
          sum += (Complex)(z.x * w.x - z.y * w.y, z.x * w.y + z.y * w.x);
          root += root + step < p.size.value ? step : step - p.size.value;
        }
        buffers[1 - n % 2][i] = sum;
      }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH_ELEMENT {
    index_t signal = i;
    const index_t k = peel(&signal, p.size);
    if (k >= p.outputs) continue;
    locate(p.signals, first + signal, 1, offsets, inner);
    global T* to = result + result_start + offsets[1] + k * p.result_stride;
    to[0] = buffers[p.pass_count % 2][i].x;
    to[p.result_part_stride] = buffers[p.pass_count % 2][i].y;
  }
}
