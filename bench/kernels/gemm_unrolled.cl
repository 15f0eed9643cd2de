// C = A B with 8 x 8 results for each work-item, and 32 steps unrolled: one very large block of code.
#define SIDE 128
#define STEPS 32

kernel __attribute__((reqd_work_group_size(16, 16, 1)))
void gemm_unrolled(global float* c, global const float* a, global const float* b, uint n) {
  local float a_tile[STEPS][SIDE + 4], b_tile[STEPS][SIDE];
  uint x = get_local_id(0), y = get_local_id(1), item = y * 16 + x;
  uint left = get_group_id(0) * SIDE, top = get_group_id(1) * SIDE;
  float sum[8][8] = {};
  for (uint base = 0; base < n; base += STEPS) {
#pragma unroll
    for (uint i = 0; i < SIDE * STEPS / 256; ++i) {
      uint k = item % STEPS, row = item / STEPS + i * (256 / STEPS);
      a_tile[k][row] = a[(top + row) * n + base + k];
      b_tile[item / SIDE + 2 * i][item % SIDE] = b[(base + item / SIDE + 2 * i) * n + left + item % SIDE];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < STEPS; ++k) {
#pragma unroll
      for (uint i = 0; i < 64; ++i) sum[i / 8][i % 8] += a_tile[k][y * 8 + i / 8] * b_tile[k][x + 16 * (i % 8)];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#pragma unroll
  for (uint i = 0; i < 64; ++i) c[(top + y * 8 + i / 8) * n + left + x + 16 * (i % 8)] = sum[i / 8][i % 8];
}
