// C = A B^T in f16 with f32 sums. Each wave keeps a 64 by 64 tile of C in registers.
// WMMA takes A and B in any order of k, as long as it is the same for both.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#if defined(__GFX11__)
#define SIZE 16
#define DEPTH 16
typedef half16 Fragment;
typedef float8 Sums;
#define K_OF(lane) 0
#define ROW_OF(lane, i) (2 * (i) + (lane) / 16)
#define MULTIPLY(a, b, c) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c)
#elif defined(__GFX12__)
#define SIZE 16
#define DEPTH 16
typedef half8 Fragment;
typedef float8 Sums;
#define K_OF(lane) ((lane) / 16 * 8)
#define ROW_OF(lane, i) ((i) + (lane) / 16 * 8)
#define MULTIPLY(a, b, c) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c)
#else
#define SIZE 32
#define DEPTH 8
typedef half4 Fragment;
typedef float16 Sums;
#define K_OF(lane) ((lane) / 32 * 4)
#define ROW_OF(lane, i) ((i) % 4 + (i) / 4 * 8 + (lane) / 32 * 4)
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, 0)
#endif
#define TILES (64 / SIZE)
kernel __attribute__((amdgpu_flat_work_group_size(32, 64))) void gemm(global float* c, global const half* a,
                                                                      global const half* b, uint n) {
  uint lane = get_local_id(0), row = get_group_id(1) * 64, column = get_group_id(0) * 64;
  Sums sums[TILES][TILES] = {0};
  for (uint k = K_OF(lane); k < n + K_OF(lane); k += DEPTH) {
    Fragment as[TILES], bs[TILES];
#pragma unroll
    for (uint i = 0; i < TILES; ++i) {
      as[i] = *(global const Fragment*)&a[(row + i * SIZE + lane % SIZE) * n + k];
      bs[i] = *(global const Fragment*)&b[(column + i * SIZE + lane % SIZE) * n + k];
    }
#pragma unroll
    for (uint i = 0; i < TILES * TILES; ++i)
      sums[i / TILES][i % TILES] = MULTIPLY(as[i / TILES], bs[i % TILES], sums[i / TILES][i % TILES]);
  }
#pragma unroll
  for (uint t = 0; t < TILES * TILES; ++t)
#pragma unroll
    for (uint i = 0; i < vec_step(Sums); ++i)
      c[(row + t / TILES * SIZE + ROW_OF(lane, i)) * n + column + t % TILES * SIZE + lane % SIZE] =
          sums[t / TILES][t % TILES][i];
}
