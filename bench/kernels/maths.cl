// The maths library's functions at full accuracy, with a square root and a division.
kernel void maths(global float* out, global const float* in) {
  float x = in[get_global_id(0)];
  out[get_global_id(0)] = sin(x) * exp(-x) + log(1 + x) / sqrt(2 + x) + atan(x);
}
