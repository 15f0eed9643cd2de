// Multiplies each 32 by 32 tile by its own transpose. In `slow`, a row is 32 words long, so the rows that a wave's lanes
// read all start in the same LDS bank. One word of padding spreads them over every bank.
//
//   lanewise compare bank_conflicts.cl --kernel slow --kernel fixed --gpu rx7900xtx --grid 384 --block 1024 \
//       --arg out=zeros:f32:384x32x32 --arg random:f32:384x32x32

static void square(global float* out, global const float* in, local float* tile, uint pitch) {
  const uint x = get_local_id(0) % 32, y = get_local_id(0) / 32;
  tile[y * pitch + x] = in[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0;
  for (uint k = 0; k < 32; ++k)
    sum += tile[y * pitch + k] * tile[x * pitch + k];
  out[get_global_id(0)] = sum;
}

__attribute__((reqd_work_group_size(1024, 1, 1))) kernel void slow(global float* out, global const float* in) {
  local float tile[32 * 32];
  square(out, in, tile, 32);
}

__attribute__((reqd_work_group_size(1024, 1, 1))) kernel void fixed(global float* out, global const float* in) {
  local float tile[32 * 33];
  square(out, in, tile, 33);
}
