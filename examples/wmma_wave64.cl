// Multiplies two row-major 16x16 matrices of halves with one WMMA instruction, in wave64, which HIP does not offer on RDNA.
//
//   lanewise run --gpu gfx1100 --wave-size 64 examples/wmma_wave64.cl \
//       --arg iota:f16:16x16 --arg iota:f16:16x16 --arg product=zeros:f32:16x16 --print product
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void multiply(global const half* a, global const half* b,
                                                                     global float* product) {
  // A lane holds part of one row of A, and part of one column of B and of the product.
  const int line = get_local_id(0) % 16, group = get_local_id(0) / 16;
#ifdef __GFX12__
  // Each of the four groups has a quarter of the line. The two middle groups swap their rows of the product.
  half4 row, column;
  for (int i = 0; i < 4; i++) row[i] = a[16 * line + 4 * group + i], column[i] = b[16 * (4 * group + i) + line];
  const float4 sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w64_gfx12(row, column, (float4)0);
  for (int i = 0; i < 4; i++) product[16 * (8 * (group % 2) + 4 * (group / 2) + i) + line] = sums[i];
#else
  // All four groups hold the whole line, and take turns at the rows of the product.
  half16 row, column;
  for (int i = 0; i < 16; i++) row[i] = a[16 * line + i], column[i] = b[16 * i + line];
  const float4 sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w64(row, column, (float4)0);
  for (int i = 0; i < 4; i++) product[16 * (4 * i + group) + line] = sums[i];
#endif
}
