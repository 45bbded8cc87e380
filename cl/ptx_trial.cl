// Lets one warp try each kind of product in ptx.cl, through the far end of LOCAL_BYTES of local
// memory. The first 32 runs of `words` are a 16 x 8 matrix m of words; each item then appends its
// part of m @ m[:8].T, for each way of reading a word.

kernel void run(global uint4* words) {
  DECLARE_SHARED(LOCAL_BYTES / 16);
  local uint4* matrix = shared + LOCAL_BYTES / 16 - 32;
  const int lane = get_local_id(0);
  copy_async(matrix + lane, words + lane, true);
  end_copy_group();
  AWAIT_COPIES(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint4 a = load_matrices(matrix + lane % 16 * 2 + lane / 16);
  words[32 + lane] = as_uint4(multiply_tf32(a, a.xz, (float4)(0)));
  words[64 + lane] = as_uint4(multiply_bfloats(a, a.xz, (float4)(0)));
  words[96 + lane] = as_uint4(multiply_halves(a, a.xz, (float4)(0)));
  words[128 + lane] = as_uint4(convert_float4(as_int4(multiply_bytes(a, a.xz, (uint4)(0)))));
}
