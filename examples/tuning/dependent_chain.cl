// Evaluates a long polynomial, with one wave on each SIMD. In `slow`, each multiply-add needs the one before, which RDNA
// takes five cycles to deliver. `fixed` keeps four sums going at once.
//
//   lanewise compare dependent_chain.cl --kernel slow --kernel fixed --gpu rx7900xtx --grid 48 --block 128 \
//       --arg out=zeros:f32:6144 --arg random:f32:6144

#define REPEAT _Pragma("unroll 32") for (uint k = 0; k < 1024; ++k)

kernel void slow(global float* out, global const float* in) {
  const float x = in[get_global_id(0)] / 2;
  float sum = 0;
  REPEAT sum = (((sum * x + 4) * x + 2) * x + 1) * x + 0.5f;
  out[get_global_id(0)] = sum;
}

kernel void fixed(global float* out, global const float* in) {
  const float x = in[get_global_id(0)] / 2;
  float4 sums = 0;
  REPEAT sums = sums * (x * x * x * x) + (float4)(4, 2, 1, 0.5f);
  out[get_global_id(0)] = ((sums.x * x + sums.y) * x + sums.z) * x + sums.w;
}
