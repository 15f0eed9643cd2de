// The workloads that were timed on an MI300A. No pointer is `restrict` unless the original's was, so a sum that is
// kept in memory is stored on every trip.

#define ID get_global_id(0)

kernel void clear(global float* x, int n) {
  if (ID < n) x[ID] = 0;
}

kernel void times_rows(global const float* a, global const float* x, global float* y, int n) {
  const int i = ID;
  if (i >= n) return;
  y[i] = 0;
  for (int j = 0; j < n; ++j) y[i] += a[i * n + j] * x[j];
}

kernel void times_columns(global const float* a, global const float* x, global float* y, int n) {
  const int j = ID;
  if (j >= n) return;
  y[j] = 0;
  for (int i = 0; i < n; ++i) y[j] += a[i * n + j] * x[i];
}

kernel void windows(global const float* image, global float* columns, int side, int mask, int channels) {
  const int fields = side - mask + 1, count = fields * fields, field = ID;
  if (field >= count) return;
  for (int i = 0; i < mask * mask * channels; ++i) {
    const int channel = i / (mask * mask), within = i % (mask * mask);
    const int y = field / fields + within / mask, x = field % fields + within % mask;
    columns[i * count + field] = x < side && y < side ? image[(channel * side + y) * side + x] : 0;
  }
}

kernel void product(global const float* a, global const float* b, global const float* c, global float* d, int m, int n,
                    int k, float alpha, float beta) {
  local float left[16][16], right[16][16];
  const int tx = get_local_id(0), ty = get_local_id(1), column = ID, row = get_global_id(1);
  const bool inside = row < m && column < n;
  if (inside) d[row * n + column] = 0;
  float sum = 0;
  for (int step = 0; step < k; step += 16) {
    left[ty][tx] = row < m && step + tx < k ? a[row * k + step + tx] : 0;
    right[ty][tx] = column < n && step + ty < k ? b[(step + ty) * n + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 16; ++i) {
      if (step + i < k) sum += left[ty][i] * right[i][tx];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (inside) d[row * n + column] = alpha * sum + beta * c[row * n + column];
}

static float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

static void butterflies(float2* v) {
  const float2 turns[4] = {{1, 0}, {M_SQRT1_2_F, -M_SQRT1_2_F}, {0, -1}, {-M_SQRT1_2_F, -M_SQRT1_2_F}};
#pragma unroll
  for (int span = 4; span > 0; span /= 2) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (i & span) continue;
      const float2 difference = v[i] - v[i + span];
      v[i] += v[i + span];
      v[i + span] = i % span == 0 ? difference : times(difference, turns[i % span * 4 / span]);
    }
  }
}

static int reversed(int i) { return (i & 1) << 2 | (i & 2) | i >> 2; }

// The cosine and the sine, as HIP's library works them out for small angles: a reduction by quarter turns and two short
// polynomials. libclc's take several times as many instructions.
static float2 turn(float angle) {
  const float quarters = __builtin_rintf(__builtin_fabsf(angle) * M_2_PI_F);
  const float x = __builtin_fabsf(angle) - quarters * 1.5703125f - quarters * 4.8375e-4f - quarters * 7.5498e-8f;
  const float xx = x * x, sine = x + x * xx * (-1 / 6.f + xx * (1 / 120.f - xx * (1 / 5040.f)));
  const float cosine = 1 + xx * (-0.5f + xx * (1 / 24.f + xx * (-1 / 720.f + xx * (1 / 40320.f))));
  const int quadrant = quarters;
  float2 result = quadrant & 1 ? (float2)(-sine, cosine) : (float2)(cosine, sine);
  if (quadrant & 2) result = -result;
  return (float2)(result.x, angle < 0 ? -result.y : result.y);
}

__attribute__((always_inline)) static void twiddle(float2* v, int position, int n) {
#pragma unroll
  for (int i = 1; i < 8; ++i) {
    const float angle = -2 * M_PI_F * reversed(i) / n * position;
    v[i] = times(v[i], turn(angle));
  }
}

__attribute__((always_inline)) static void exchange(float2* v, local float* to, int to_step, local float* from) {
#pragma unroll
  for (int part = 0; part < 2; ++part) {
#pragma unroll
    for (int i = 0; i < 8; ++i) to[i * to_step] = v[reversed(i)][part];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < 8; ++i) v[i][part] = from[i * 8];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

kernel void fft(global float2* points) {
  local float shared[576];
  const int lane = get_local_id(0), high = lane / 8, low = lane % 8;
  points += get_group_id(0) * 512 + lane;
  float2 v[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) v[i] = points[i * 64];
  butterflies(v);
  twiddle(v, lane, 512);
  exchange(v, shared + 8 * high + low, 66, shared + 66 * low + high);
  butterflies(v);
  twiddle(v, high, 64);
  exchange(v, shared + 8 * high + low, 72, shared + 72 * high + low);
  butterflies(v);
#pragma unroll
  for (int i = 0; i < 8; ++i) points[i * 64] = v[reversed(i)];
}

kernel void floydwarshall(global uint* distance, global uint* via, uint n, uint k) {
  const uint x = ID, y = get_global_id(1), through = distance[y * n + k] + distance[k * n + x];
  if (through < distance[y * n + x]) {
    distance[y * n + x] = through;
    via[y * n + x] = k;
  }
}

kernel void kmeans(global const float* features, global const float* centres, global int* nearest, int points,
                   int clusters, int count) {
  const int point = ID;
  if (point >= points) return;
  float least = FLT_MAX;
  int best = 0;
  for (int cluster = 0; cluster < clusters; ++cluster) {
    float sum = 0;
    for (int f = 0; f < count; ++f) {
      const float difference = features[f * points + point] - centres[cluster * count + f];
      sum += difference * difference;
    }
    if (sum < least) least = sum, best = cluster;
  }
  nearest[point] = best;
}

kernel void transpose(global float4* restrict out, global const float4* restrict in, uint tiles) {
  local float4 tile[1024];
  const uint lx = get_local_id(0), ly = get_local_id(1), pitch = tiles * 16;
  const uint row = get_group_id(0), column = (row + get_group_id(1)) % tiles;
  for (uint r = 0; r < 4; ++r) tile[64 * ly + lx + 16 * r] = in[(64 * row + 4 * ly + r) * pitch + 16 * column + lx];
  barrier(CLK_LOCAL_MEM_FENCE);
  float4 v[4];
  for (uint r = 0; r < 4; ++r) v[r] = tile[64 * lx + ly + 16 * r];
  for (uint r = 0; r < 4; ++r)
    out[(64 * column + 4 * ly + r) * pitch + 16 * row + lx] = (float4)(v[0][r], v[1][r], v[2][r], v[3][r]);
}

kernel void nbody(global const float4* position, global const float4* velocity, global float4* staging,
                  global float4* new_position, global float4* new_velocity, uint n, float step) {
  const uint own = get_local_id(0), size = get_local_size(0);
  const float4 here = position[ID];
  float3 pull = 0;
  for (uint tile = 0; tile < n / size; ++tile) {
    staging[own] = position[tile * size + own];
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (uint j = 0; j < size; ++j) {
      const float3 r = staging[j].xyz - here.xyz;
      const float inverse = 1 / __builtin_sqrtf(r.x * r.x + r.y * r.y + r.z * r.z + 50);
      pull += r * (staging[j].w * (inverse * inverse * inverse));
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
  }
  const float4 speed = velocity[ID];
  new_position[ID] = (float4)(here.xyz + speed.xyz * step + pull * (0.5f * step * step), here.w);
  new_velocity[ID] = (float4)(speed.xyz + pull * step, speed.w);
}

kernel void pagerank(global const uint* starts, global const uint* columns, global const float* values,
                     global const float* x, global float* y) {
  local float sums[64];
  volatile local float* own = sums + get_local_id(0);
  const uint row = get_group_id(0), lane = get_local_id(0);
  y[row] = 0;
  const uint end = starts[row + 1];
  *own = 0;
  for (uint j = starts[row] + lane; j < end; j += 64) *own += values[j] * x[columns[j]];
  for (uint reach = 32; reach > 0; reach /= 2) {
    if (lane < reach) *own += own[reach];
  }
  if (lane == 0) y[row] += *own;
}

kernel void convolution(global const uint* in, global const float* mask, global int* out, uint side, uint width) {
  const uint id = ID, x = id % side, y = id / side, pitch = side + width - 1;
  if (y >= side) return;
  float sum = 0;
  for (uint j = 0; j < width; ++j) {
    for (uint i = 0; i < width; ++i) sum += (float)in[(y + j) * pitch + x + i] * mask[j * width + i];
  }
  out[id] = (int)(sum + 0.5f);
}

kernel void stencil(global const float* in, global float* out, int pitch, float centre, float edge, float corner) {
  local float tile[18][66];
  const int lane = get_local_id(1), first = (int)get_group_id(0) * 16 * pitch + (int)get_global_id(1) + 1;
  for (int r = 0; r < 18; ++r) tile[r][lane + 1] = in[first + r * pitch];
  if (lane == 0) {
    for (int r = 0; r < 18; ++r) tile[r][0] = in[first + r * pitch - 1];
  } else if (lane == 63) {
    for (int r = 0; r < 18; ++r) tile[r][65] = in[first + r * pitch + 1];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int r = 1; r <= 16; ++r) {
    local const float *above = &tile[r - 1][lane], *level = &tile[r][lane], *below = &tile[r + 1][lane];
    out[first + r * pitch] = centre * level[1] + edge * (above[1] + below[1] + level[0] + level[2]) +
                             corner * (above[0] + above[2] + below[0] + below[2]);
  }
}
