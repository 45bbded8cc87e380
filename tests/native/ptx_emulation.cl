// cl/ptx.cl in plain OpenCL C, so that any device can run the kernels for tensor cores. Items pass
// their words to the rest of their warp through local memory, after what the kernel declares.

// PoCL would take minutes to optimise some of these kernels.
#pragma clang optimize off
#undef UNROLL
#define UNROLL ROLLED
#define MAX_ITEMS 256
#define DECLARE_SHARED(size)                  \
  local uint4 all_local[2 * MAX_ITEMS + size]; \
  local uint4 *const exchange = all_local, *const shared = all_local + 2 * MAX_ITEMS
#define OWN_ITEM ((uint)get_local_id(0))
#define WARP_START (OWN_ITEM / 32 * 32)

INLINE void copy_async(local uint4* to, global const void* from, bool is_data) {
  *to = is_data ? *(global const uint4*)from : (uint4)(0);
}
#define SETTLE(pointer)
#define prefetch_line(line)
#define end_copy_group()
#define AWAIT_COPIES(pending_groups)

INLINE uint4 gather_matrices(local uint4* exchange, local const uint4* row, bool transposes) {
  barrier(CLK_LOCAL_MEM_FENCE);
  exchange[OWN_ITEM] = *row;
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint r = OWN_ITEM % 32 / 4, w = OWN_ITEM % 4;
  uint words[4];
  for (int m = 0; m < 4; ++m) {
    local const ushort* pairs = (local const ushort*)(exchange + WARP_START + 8 * m);
    words[m] = transposes ? upsample(pairs[(2 * w + 1) * 8 + r], pairs[2 * w * 8 + r])
                          : ((local const uint*)pairs)[r * 4 + w];
  }
  return vload4(0, words);
}
#define load_matrices(row) gather_matrices(shared - 2 * MAX_ITEMS, row, false)
#define load_transposed_matrices(row) gather_matrices(shared - 2 * MAX_ITEMS, row, true)

enum { TF32, HALF_PAIRS, BFLOAT_PAIRS, BYTE_QUADS };

INLINE float word_product(int kind, uint a, uint b) {
  if (kind == TF32) return as_float(a & 0xffffe000) * as_float(b & 0xffffe000);
  if (kind == HALF_PAIRS) return dot(vload_half2(0, (const half*)&a), vload_half2(0, (const half*)&b));
  if (kind == BYTE_QUADS) return dot(convert_float4(as_uchar4(a)), convert_float4(as_char4(b)));
  return as_float(a << 16) * as_float(b << 16) + as_float(a & 0xffff0000) * as_float(b & 0xffff0000);
}

INLINE float4 product(local uint4* exchange, int kind, uint4 a, uint2 b) {
  barrier(CLK_LOCAL_MEM_FENCE);
  exchange[OWN_ITEM] = a;
  exchange[MAX_ITEMS + OWN_ITEM] = b.xyxy;
  barrier(CLK_LOCAL_MEM_FENCE);
  float sums[4] = {0, 0, 0, 0};
  for (int i = 0; i < 16; ++i) {
    const uint4 row = exchange[OWN_ITEM / 4 * 4 + i / 4];
    const uint4 column = exchange[MAX_ITEMS + WARP_START + (OWN_ITEM % 4 * 2 + i % 2) * 4 + i / 4];
    const uint2 words = i & 2 ? row.yw : row.xz;
    sums[i % 4] += word_product(kind, words.x, column.x) + word_product(kind, words.y, column.y);
  }
  return vload4(0, sums);
}
#define multiply_tf32(a, b, c) (c + product(exchange, TF32, a, b))
#define multiply_halves(a, b, c) (c + product(exchange, HALF_PAIRS, a, b))
#define multiply_bfloats(a, b, c) (c + product(exchange, BFLOAT_PAIRS, a, b))
#define multiply_bytes(a, b, c) (c + as_uint4(convert_int4(product(exchange, BYTE_QUADS, a, b))))

#define pack_bfloats(upper, lower) upsample(float_to_bfloat(upper), float_to_bfloat(lower))

INLINE bool arrives_last(global uint* counter, uint count) {
  const bool is_last = atomic_inc(counter) == count - 1;
  if (is_last) *counter = 0;
  return is_last;
}

#define load_from_peer(from) (*(from))
