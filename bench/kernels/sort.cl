// A bitonic sort of 512 keys for each workgroup: scattered LDS accesses, and swaps that only some lanes make.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void sort(global uint* out, global const uint* in) {
  local uint keys[512];
  uint lane = get_local_id(0), first = get_group_id(0) * 512;
  keys[lane] = in[first + lane];
  keys[lane + 256] = in[first + lane + 256];
  for (uint run = 2; run <= 512; run *= 2) {
    for (uint gap = run / 2; gap > 0; gap /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      uint i = 2 * lane - (lane & (gap - 1)), a = keys[i], b = keys[i + gap];
      if ((a > b) == ((i & run) == 0)) {
        keys[i] = b;
        keys[i + gap] = a;
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  out[first + lane] = keys[lane];
  out[first + lane + 256] = keys[lane + 256];
}
