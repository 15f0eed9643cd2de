// C = A B^T from FP16 on the matrix cores (WMMA on RDNA 3, MFMA on CDNA): a wave makes 2 x 2 tiles of 16 x 16.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#ifdef __GFX9__
typedef half4 Fragment;
typedef float4 Tile;
#define FIRST_K(lane) ((lane) / 16 * 4)
#define ROW(lane, i) ((lane) / 16 * 4 + (i))
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#else
typedef half16 Fragment;
typedef float8 Tile;
#define FIRST_K(lane) 0
#define ROW(lane, i) (2 * (i) + (lane) / 16)
#define MULTIPLY(a, b, c) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c)
#endif

kernel void matrix_gemm(global float* c, global const half* a, global const half* b, uint n) {
  uint lane = get_local_id(0), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
  Tile sum[4] = {};
  for (uint k = FIRST_K(lane); k < n; k += 16) {
#pragma unroll
    for (uint t = 0; t < 4; ++t)
      sum[t] = MULTIPLY(*(global const Fragment*)&a[(top + t / 2 * 16 + lane % 16) * n + k],
                        *(global const Fragment*)&b[(left + t % 2 * 16 + lane % 16) * n + k], sum[t]);
  }
#pragma unroll
  for (uint t = 0; t < 4; ++t) {
    for (uint i = 0; i < vec_step(Tile); ++i) c[(top + t / 2 * 16 + ROW(lane, i)) * n + left + t % 2 * 16 + lane % 16] = sum[t][i];
  }
}
