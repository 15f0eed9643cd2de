// Kernels that finish only if waves and workgroups which wait for each other all get their turn.
#define LOAD(p) __opencl_atomic_load((volatile global atomic_uint*)(p), memory_order_acquire, memory_scope_device)
#define STORE(p, v) __opencl_atomic_store((volatile global atomic_uint*)(p), v, memory_order_release, memory_scope_device)
#ifdef SLEEP
#define PAUSE __builtin_amdgcn_s_sleep(1)
#else
#define PAUSE
#endif

// Each workgroup waits for the one after it, as in Stream-K.
kernel void backwards(global uint* sums) {
  uint group = get_group_id(0), after = 0;
  if (get_local_id(0) != 0) return;
  while (group + 1 < get_num_groups(0) && (after = LOAD(sums + group + 1)) == 0) PAUSE;
  STORE(sums + group, after + 1);
}

// A barrier across the grid, at which one work-item polls while the others wait for it.
kernel void all_meet(global uint* seen, global uint* arrived) {
  local uint count;
  if (get_local_id(0) == 0) atomic_inc(arrived);
  do {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) count = LOAD(arrived);
    barrier(CLK_LOCAL_MEM_FENCE);
    PAUSE;
  } while (count < get_num_groups(0));
  seen[get_group_id(0)] = count;
}

// The first wave waits for the last, through plain LDS.
kernel void within_group(global uint* out) {
  volatile local uint flag;
  if (get_local_id(0) == 0) flag = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    while (flag == 0) PAUSE;
    out[get_group_id(0)] = flag;
  }
  if (get_local_id(0) == 255) flag = 7;
}

kernel void locked(global uint* total, global uint* lock) {
  if (get_local_id(0) % 64 != 0) return;
  while (atomic_cmpxchg(lock, 0, 1) != 0) PAUSE;
  uint before = LOAD(total);
  PAUSE;
  STORE(total, before + 1);
  STORE(lock, 0);
}

// Waves leave after different numbers of barriers, and the barrier goes on without them.
kernel void leaving(global uint* out) {
  local uint visits;
  uint part = get_local_id(0) / 64;
  if (get_local_id(0) == 0) visits = 0;
  for (uint round = 0; round <= part; ++round) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) % 64 == 0) atomic_inc(&visits);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[part] = visits;
  }
}
