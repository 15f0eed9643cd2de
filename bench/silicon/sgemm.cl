// Five ways to compute C = alpha A B + beta C for square matrices, each faster than the last on an RX 7900 XTX.

#define PARAMETERS global const float *a, global const float *b, global float *c, int n, float alpha, float beta

kernel void sgemm1(PARAMETERS) {
  const int column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = alpha * sum + beta * c[row * n + column];
}

__attribute__((reqd_work_group_size(32, 32, 1))) kernel void sgemm2(PARAMETERS) {
  local float left[32][32], right[32][32];
  const int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int step = 0; step < n; step += 32) {
    left[y][x] = a[row * n + step + x];
    right[y][x] = b[(step + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 32; ++k) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

// A workgroup computes 128 x 128, eight steps of k at a time. A wave has 32 rows of it, and a lane blocks of 4 x 4.
#define TILED(name, ITEMS, PITCH, AHEAD, UNROLLED)                                                   \
  __attribute__((reqd_work_group_size(ITEMS, 1, 1))) kernel void name(PARAMETERS) {                  \
    enum { copies = 1024 / ITEMS, columns = 2048 / ITEMS };                                          \
    local float left[8][PITCH], right[8][128];                                                       \
    const int id = get_local_id(0), wave = id / 32, across = 16 / columns;                           \
    const int x = wave % across * 64 + id % 8 * 4, y = wave / across * 32 + id % 32 / 8 * 4;         \
    const int top = get_group_id(1) * 128, side = get_group_id(0) * 128;                             \
    float sums[8][columns] = {}, from_a[copies], from_b[copies];                                     \
    if (AHEAD) {                                                                                     \
      LOAD(0, ITEMS) STORE(ITEMS) barrier(CLK_LOCAL_MEM_FENCE);                                      \
    }                                                                                                \
    for (int step = 0; step < n; step += 8) {                                                        \
      if (!AHEAD) {                                                                                  \
        LOAD(step, ITEMS) STORE(ITEMS) barrier(CLK_LOCAL_MEM_FENCE);                                 \
      } else if (step + 8 < n) {                                                                     \
        LOAD(step + 8, ITEMS)                                                                        \
      }                                                                                              \
      _Pragma(UNROLLED) for (int k = 0; k < 8; ++k) {                                                \
        float down[8], along[columns];                                                               \
        EACH(i, 8) down[i] = left[k][y + i / 4 * 16 + i % 4];                                        \
        EACH(j, columns) along[j] = right[k][x + j / 4 * 32 + j % 4];                                \
        EACH(i, 8) EACH(j, columns) sums[i][j] += down[i] * along[j];                                \
      }                                                                                              \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
      if (AHEAD && step + 8 < n) {                                                                   \
        STORE(ITEMS) barrier(CLK_LOCAL_MEM_FENCE);                                                   \
      }                                                                                              \
    }                                                                                                \
    EACH(i, 8) EACH(j, columns) {                                                                    \
      global float* out = c + (top + y + i / 4 * 16 + i % 4) * n + side + x + j / 4 * 32 + j % 4;    \
      *out = alpha * sums[i][j] + beta * *out;                                                       \
    }                                                                                                \
  }

#define LOAD(step, ITEMS)                                                         \
  EACH(i, copies) from_b[i] = b[(step + id / 128 + i * ITEMS / 128) * n + side + id % 128]; \
  EACH(i, copies) from_a[i] = a[(top + id / 8 + i * ITEMS / 8) * n + step + id % 8];
#define STORE(ITEMS)                                                    \
  EACH(i, copies) right[id / 128 + i * ITEMS / 128][id % 128] = from_b[i]; \
  EACH(i, copies) left[id % 8][id / 8 + i * ITEMS / 8] = from_a[i];

TILED(sgemm3, 256, 128, false, "unroll")
TILED(sgemm4, 256, 128, true, "nounroll")
TILED(sgemm5, 128, 132, true, "nounroll")
