#define ID (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())

kernel void scale(global int* out, global const int* in, int n) {
  if (ID < n) out[ID] = 3 * in[ID] + 7;
}

kernel void far_apart(global char* bytes, ulong last) { bytes[last] = bytes[0] + 1; }

// The result depends on the order of the waves.
kernel void in_turn(global uint* next, global uint* order) {
  for (uint i = 0; i < 40 + ID / 64 % 7; i++) order[__sync_fetch_and_add(next, 1) % 65536] += ID;
}

kernel void timed(global ulong* times) { times[ID] = __builtin_readcyclecounter(); }

kernel void wait_for(volatile global int* flag) {
  while (*flag == 0) {
  }
}
