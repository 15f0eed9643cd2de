// Doubles a matrix. In `slow`, neighbouring lanes go down a column, so each touches a cache line of its own.
//
//   lanewise compare uncoalesced.cl --kernel slow --kernel fixed --gpu rx7900xtx --grid 4096 --block 256 \
//       --arg out=zeros:f32:1024x1024 --arg random:f32:1024x1024

#define N 1024

kernel void slow(global float* out, global const float* in) {
  const uint row = get_global_id(0) % N, column = get_global_id(0) / N;
  out[row * N + column] = 2 * in[row * N + column];
}

kernel void fixed(global float* out, global const float* in) {
  const uint row = get_global_id(0) / N, column = get_global_id(0) % N;
  out[row * N + column] = 2 * in[row * N + column];
}
