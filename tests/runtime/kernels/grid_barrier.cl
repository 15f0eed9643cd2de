// Each round, every workgroup takes its neighbour's number and adds one. A workgroup is one wave.
kernel void pass_on(volatile global uint* numbers, volatile global uint* ready, uint groups, uint rounds) {
  uint group = __builtin_amdgcn_workgroup_id_x();
  if (group == 0) {
    __builtin_amdgcn_ds_gws_init(groups - 1, 3);
    *ready = 1;
  }
  while (!*ready) __builtin_amdgcn_s_sleep(1);
  for (uint round = 0; round < rounds; ++round) {
    uint taken = numbers[(group + 1) % groups];
    __builtin_amdgcn_ds_gws_barrier(groups - 1, 3);
    numbers[group] = taken + 1;
    __builtin_amdgcn_ds_gws_barrier(groups - 1, 3);
  }
}
