// Each round, every work-item takes its neighbour's value through LDS, and keeps some in scratch.
kernel void pass_round(global uint* out, global uint* total, uint rounds) {
  local uint ring[128];
  volatile uint kept[4];
  uint id = get_local_id(0), value = get_global_id(0);
  for (uint round = 0; round < rounds; ++round) {
    ring[id] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    kept[round % 4] = ring[(id + 1) % 128];
    value = 3 * kept[round % 4] + round;
    out[get_global_id(0)] = value;
    atomic_add(total + id % 4, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

__attribute__((noinline)) int square(int a) {
  return a * a;
}

static int through(global int* p, int a) {
  p[1] = square(a);
  return p[1] + 1;
}

kernel void calls(global int* p) {
  int a = p[0];
  int b = through(p, a);
  p[2] = b;
}
