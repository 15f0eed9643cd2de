// The workloads behind the latency and bandwidth curves. A result is stored only if it is one that can't occur.

#define ID get_global_id(0)

// Each line starts with the byte offset of the next.
__attribute__((reqd_work_group_size(64, 1, 1))) kernel void chase(global ulong* buffer, uint lines, uint loads) {
  // The pointers are made here, since only the device knows its addresses.
  for (uint i = ID; i < lines; i += get_global_size(0)) buffer[16 * i] += (ulong)buffer;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (ID != 0) return;
  global ulong* at = buffer + __builtin_amdgcn_mbcnt_lo(~0u, 0);
  for (uint i = 0; i < loads; i += 32) {
#pragma unroll
    for (uint j = 0; j < 32; ++j) at = (global ulong*)*at;
  }
  buffer[1] = (ulong)at;
}

__attribute__((reqd_work_group_size(512, 1, 1))) kernel void reread(global float4* data, uint half_size, uint trips,
                                                                    uint zero) {
  float4 sum = 0;
#pragma unroll 4
  for (uint trip = 0; trip < trips; ++trip) {
    data += zero;
#pragma unroll 2
    for (uint i = get_local_id(0); i < half_size; i += 512) sum += data[i] * data[half_size + i];
  }
  if (sum.x + sum.y + sum.z + sum.w == 1234) data[0] = sum;
}

__attribute__((reqd_work_group_size(1024, 1, 1))) kernel void share(global double* data, uint runs) {
  double sum = 0;
#pragma unroll 8
  for (uint i = 0; i < 32; ++i) {
    const uint index = 2048 * (runs * i + (uint)get_group_id(0) % runs) + get_local_id(0);
    sum += data[index] * data[index + 1024];
  }
  if (sum == 1234) data[0] = sum;
}

#define STRIDES(name, type)                                                                                   \
  __attribute__((reqd_work_group_size(1024, 1, 1))) kernel void name(global type* data, uint stride, uint trips, \
                                                                     uint zero) {                             \
    global type* own = data + get_local_id(0) % 64 * stride;                                                  \
    type sum = 0;                                                                                             \
    for (uint trip = 0; trip < trips; ++trip, own += zero) {                                                  \
      for (uint i = 0; i < 32; i += 8) sum += own[i] * own[i + 4];                                            \
    }                                                                                                         \
    if (sum == 1234) *data = sum;                                                                             \
  }
STRIDES(strides_float, float)
STRIDES(strides_double, double)

#define STREAM(name, statement)                                                                      \
  __attribute__((amdgpu_flat_work_group_size(1, 1024))) kernel void name(                            \
      global double* restrict a, global const double* restrict b, global const double* restrict c,   \
      global const double* restrict d, ulong n) {                                                    \
    const ulong i = ID + 2;                                                                          \
    if (i < n) statement;                                                                            \
  }
STREAM(init, a[i - 2] = 0.23)
STREAM(read, if (b[i - 2] == 1234) a[i - 2] = 1)
STREAM(scale, a[i - 2] = 1.2 * b[i - 2])
STREAM(triad, a[i - 2] = b[i - 2] * d[i - 2] + c[i - 2])
STREAM(stencil3, a[i - 2] = 0.5 * b[i - 1] - b[i] + 0.5 * b[i + 1])
STREAM(stencil5, a[i - 2] = 0.25 * (b[i - 2] + b[i - 1] + b[i + 1] + b[i + 2]) - b[i])
