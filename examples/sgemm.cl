// C = A B, for square matrices whose size is a multiple of the tiles'. A workgroup computes TILE_M by TILE_N values of C,
// and keeps TILE_K columns of A and rows of B in LDS at a time. tune_sgemm.py looks for the best sizes.
#define THREADS_X LANEWISE_BLOCK_X
#define THREADS_Y LANEWISE_BLOCK_Y
#define ROWS (TILE_M / THREADS_Y)
#define COLUMNS (TILE_N / THREADS_X)

__attribute__((reqd_work_group_size(THREADS_X, THREADS_Y, 1)))
kernel void sgemm(global float* c, global const float* a, global const float* b, uint n) {
  local float a_tile[TILE_K][TILE_M + 1], b_tile[TILE_K][TILE_N];
  const uint x = get_local_id(0), y = get_local_id(1);
  const uint top = get_group_id(1) * TILE_M, left = get_group_id(0) * TILE_N;
  float sums[ROWS][COLUMNS] = {{0}};

  for (uint start = 0; start < n; start += TILE_K) {
    for (uint i = y * THREADS_X + x; i < TILE_M * TILE_K; i += THREADS_X * THREADS_Y)
      a_tile[i % TILE_K][i / TILE_K] = a[(top + i / TILE_K) * n + start + i % TILE_K];
    for (uint i = y * THREADS_X + x; i < TILE_K * TILE_N; i += THREADS_X * THREADS_Y)
      b_tile[i / TILE_N][i % TILE_N] = b[(start + i / TILE_N) * n + left + i % TILE_N];
    barrier(CLK_LOCAL_MEM_FENCE);

    _Pragma("unroll 2") for (uint k = 0; k < TILE_K; ++k)
      _Pragma("unroll") for (uint row = 0; row < ROWS; ++row)
        _Pragma("unroll") for (uint column = 0; column < COLUMNS; ++column)
          sums[row][column] += a_tile[k][row * THREADS_Y + y] * b_tile[k][column * THREADS_X + x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  _Pragma("unroll") for (uint row = 0; row < ROWS; ++row)
    _Pragma("unroll") for (uint column = 0; column < COLUMNS; ++column)
      c[(top + row * THREADS_Y + y) * n + left + column * THREADS_X + x] = sums[row][column];
}
