// Twelve independent chains of fused multiply-adds.
kernel void fma_chains(global float* out, float factor, uint steps) {
  float x[12], sum = 0;
  for (uint i = 0; i < 12; ++i) x[i] = get_local_id(0) + i;
  for (uint step = 0; step < steps; ++step) {
    for (uint i = 0; i < 12; ++i) x[i] = fma(x[i], factor, 1.0f);
  }
  for (uint i = 0; i < 12; ++i) sum += x[i];
  out[get_global_id(0)] = sum;
}
