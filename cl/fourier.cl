// Stockham's transform in local memory. A work-group takes one signal, or several short ones. In a
// pass of radix 4 an item makes four outputs from four inputs; in others, one at a time.
//
// With PAIRS, a real signal is taken as a complex one of half the size, whose transform is then
// parted into those of the even and the odd samples. The roots are still those of the whole size.

typedef PASTE(T, 2) Complex;

typedef struct {
  Divisor done, radix;  // The pass joins transforms of length `done`, `radix` at a time.
} Pass;

// How items take the elements of a group's signals, so as to follow their order in memory.
typedef struct {
  index_t stride, part_stride, signals_first;
  Divisor inner;
} Side;

typedef struct {
  Layout signals;
  Divisor size;
  index_t per_group, outputs, parts, pass_count;
  Side in, out;
  Pass passes[MAX_PASSES];
} Problem;

#define EACH(i, count) for (index_t i = get_local_id(0); i < (count); i += get_local_size(0))
#define ROOT(k) ((global const Complex*)(roots + roots_start))[k]

INLINE Complex times(Complex z, Complex w) {
  return (Complex)(z.x * w.x - z.y * w.y, z.x * w.y + z.y * w.x);
}
INLINE Complex over_i(Complex z) { return (Complex)(z.y, -z.x); }

// Returns the position of element i in its signal, and gives that signal.
INLINE index_t place(index_t i, Side side, index_t* signal) {
  const index_t inner = peel(&i, side.inner);
  *signal = side.signals_first ? inner : i;
  return side.signals_first ? i : inner;
}

kernel void run(TENSOR(const T, x), TENSOR(const T, roots), TENSOR(T, result), Problem p) {
  local Complex buffers[2][CAPACITY];
  const index_t size = p.size.value, first = get_group_id(0) * p.per_group,
                area = p.per_group * size;
  index_t signal, offsets[2], inner[2];
#pragma unroll 4
  EACH(i, area) {
    const index_t k = place(i, p.in, &signal);
    locate(p.signals, min(first + signal, p.signals.size - 1), 1, offsets, inner);
    global const T* from = x + x_start + offsets[0] + k * p.in.stride;
    buffers[0][signal * size + k] = (Complex)(from[0], p.parts == 2 ? from[p.in.part_stride] : 0);
  }
  UNROLL for (int n = 0; n < MAX_PASSES; ++n) {
    if (n >= p.pass_count) break;
    barrier(CLK_LOCAL_MEM_FENCE);
    const Pass pass = p.passes[n];
    const index_t done = pass.done.value, gap = quotient(size, pass.radix),
                  turn = quotient(gap, pass.done) << PAIRS;
    local Complex *from = buffers[n % 2], *to = buffers[1 - n % 2];
    if (pass.radix.value == 4) {
      EACH(i, area / 4) {
        index_t block = i;
        const index_t k = peel(&block, pass.done), j = i + 3 * gap * quotient(4 * i, p.size);
        const Complex w = ROOT(k * turn), w2 = times(w, w);
        const Complex a = from[j], b = times(from[j + gap], w), c = times(from[j + 2 * gap], w2),
                      d = times(from[j + 3 * gap], times(w, w2));
        local Complex* outputs = to + 4 * block * done + k;
        outputs[0] = (a + c) + (b + d);
        outputs[done] = (a - c) + over_i(b - d);
        outputs[2 * done] = (a + c) - (b + d);
        outputs[3 * done] = (a - c) - over_i(b - d);
      }
    } else {
      EACH(i, area) {
        signal = i;
        index_t block = peel(&signal, p.size);
        const index_t k = peel(&block, pass.done),
                      step = (k + peel(&block, pass.radix) * done) * turn;
        const index_t j = signal * size + block * done + k, circle = size << PAIRS;
        Complex sum = from[j];
        for (index_t t = 1, root = step; t < pass.radix.value; ++t) {
          sum += times(from[j + t * gap], ROOT(root));
          root += root + step < circle ? step : step - circle;
        }
        to[i] = sum;
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH(i, p.per_group * p.outputs) {
    const index_t k = place(i, p.out, &signal), j = k < size ? k : k - size;
    if (first + signal >= p.signals.size) continue;
    local const Complex* spectrum = buffers[p.pass_count % 2] + signal * size;
    Complex z = spectrum[j];
    if (PAIRS) {
      const Complex mirror = spectrum[j ? size - j : 0] * (Complex)(0.5f, -0.5f);
      z = (z * (T)0.5f + mirror) + times(over_i(z * (T)0.5f - mirror), ROOT(k));
    }
    locate(p.signals, first + signal, 1, offsets, inner);
    global T* to = result + result_start + offsets[1] + k * p.out.stride;
    to[0] = z.x;
    to[p.out.part_stride] = z.y;
  }
}
