// 64-bit division, which a GPU does with some hundred instructions.
kernel void divide(global ulong* out, global const ulong* in) {
  ulong a = in[get_global_id(0)], sum = 0;
  for (ulong b = a >> 30 | 1, i = 0; i < 8; ++i, b += 12345) sum += a / b + a % b;
  out[get_global_id(0)] = sum;
}
