// softmax(Q K^T) V in one pass: a query for each work-item, and keys and values in tiles through LDS.
#define DEPTH 32
#define TILE 64

kernel __attribute__((reqd_work_group_size(TILE, 1, 1)))
void attention(global float* out, global const float* q, global const float* k, global const float* v, uint n) {
  local float keys[TILE * DEPTH], values[TILE * DEPTH];
  uint row = get_global_id(0), lane = get_local_id(0);
  float query[DEPTH], sum[DEPTH] = {}, peak = -INFINITY, total = 0;
#pragma unroll
  for (uint d = 0; d < DEPTH; ++d) query[d] = q[row * DEPTH + d];
  for (uint base = 0; base < n; base += TILE) {
    for (uint i = lane; i < TILE * DEPTH; i += TILE) {
      keys[i] = k[base * DEPTH + i];
      values[i] = v[base * DEPTH + i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint j = 0; j < TILE; ++j) {
      float score = 0;
#pragma unroll
      for (uint d = 0; d < DEPTH; ++d) score += query[d] * keys[j * DEPTH + d];
      float higher = fmax(peak, score), fade = native_exp(peak - higher), weight = native_exp(score - higher);
      peak = higher;
      total = total * fade + weight;
#pragma unroll
      for (uint d = 0; d < DEPTH; ++d) sum[d] = sum[d] * fade + weight * values[j * DEPTH + d];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#pragma unroll
  for (uint d = 0; d < DEPTH; ++d) out[row * DEPTH + d] = sum[d] / total;
}
