// Even and odd elements need different work. In `slow`, every wave has both kinds, and runs both loops with half of its
// lanes off. `fixed` gives the first half of each workgroup the even elements, and the second half the odd.
//
//   lanewise compare divergence.cl --kernel slow --kernel fixed --gpu rx7900xtx --grid 1536 --block 256 \
//       --arg out=zeros:f32:393216 --arg random:f32:393216

static void update(global float* out, global const float* in, uint i) {
  float x = in[i];
  if (i % 2 == 0) {
    _Pragma("unroll 32") for (uint k = 0; k < 128; ++k) x = 0.9f * x * (1 - x * x);
  } else {
    _Pragma("unroll 32") for (uint k = 0; k < 128; ++k) x = 0.5f - x * x * x;
  }
  out[i] = x;
}

kernel void slow(global float* out, global const float* in) { update(out, in, get_global_id(0)); }

kernel void fixed(global float* out, global const float* in) {
  const uint lane = get_local_id(0);
  update(out, in, get_group_id(0) * 256 + lane % 128 * 2 + lane / 128);
}
