// NVIDIA's instructions for tensor cores, from compute capability 8.0 on. The 32 items of a warp
// must reach each matrix instruction together.

#define DECLARE_SHARED(size) local uint4 shared[size] __attribute__((aligned(128)))

// Hides how a pointer was made. Else its offset is added again for each element, in 64 bits.
#define SETTLE(pointer) asm("" : "+l"(pointer))

// It keeps NaN.
#define clamped clamp_in_ptx
INLINE float clamp_in_ptx(float x, float low, float high) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(low));
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(high));
  return x;
}

// Starts to copy 16 bytes, or to write zeros.
INLINE void copy_async(local uint4* to, global const void* from, bool is_data) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((uint)(size_t)to), "l"(from),
               "r"(is_data ? 16 : 0)
               : "memory");
}
INLINE void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
#define AWAIT_COPIES(pending_groups) \
  asm volatile("cp.async.wait_group %0;" ::"n"(pending_groups) : "memory")

INLINE void prefetch_line(global const void* line) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

// Reads four matrices of 8 by 8 pairs of bytes. Item 8 * m + r points at row r of matrix m, and
// item 4 * r + w gets word w of row r of each.
#define DEFINE_LOAD(name, option)                                                          \
  INLINE uint4 name(local const uint4* row) {                                              \
    uint x, y, z, w;                                                                       \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)                                      \
                 : "r"((uint)(size_t)row)                                                  \
                 : "memory");                                                              \
    return (uint4)(x, y, z, w);                                                            \
  }
DEFINE_LOAD(load_matrices, "")
DEFINE_LOAD(load_transposed_matrices, ".trans")

// c + a @ b, where a has 16 rows and b 8 columns, of 8 words each. Item 4 * r + w holds words w and
// w + 4 of b's column r and of a's rows r and r + 8, and columns 2w and 2w + 1 of those rows of c.
#define DEFINE_PRODUCT(name, type, held_in, form)                                                  \
  INLINE type##4 name(uint4 a, uint2 b, type##4 c) {                                               \
    type x = c.x, y = c.y, z = c.z, w = c.w;                                                       \
    asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                 : held_in(x), held_in(y), held_in(z), held_in(w)                                  \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));                    \
    return (type##4)(x, y, z, w);                                                                  \
  }
DEFINE_PRODUCT(multiply_tf32, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
DEFINE_PRODUCT(multiply_halves, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
DEFINE_PRODUCT(multiply_bfloats, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
DEFINE_PRODUCT(multiply_bytes, uint, "+r", "m16n8k32.row.col.s32.u8.s8.s32")

INLINE uint pack_bfloats(float upper, float lower) {
  uint pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(upper), "f"(lower));
  return pair;
}

// Counts one of `count` groups in, once the others can see what it has written, and says whether it
// is the last. That one leaves the counter at zero.
INLINE bool arrives_last(global uint* counter, uint count) {
  uint earlier;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(earlier)
               : "l"(counter), "r"(count - 1)
               : "memory");
  return earlier == count - 1;
}

// Reads what another group has written, past this compute unit's cache.
INLINE uint4 load_from_peer(global const uint4* from) {
  uint x, y, z, w;
  asm volatile("ld.global.cg.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
               : "l"(from)
               : "memory");
  return (uint4)(x, y, z, w);
}
