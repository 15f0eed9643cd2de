// What the tests load as a module. Workgroups have 128 work-items.
kernel void add(global int* values, int count, int amount) {
  const int i = __builtin_amdgcn_workgroup_id_x() * 128 + __builtin_amdgcn_workitem_id_x();
  if (i < count) values[i] += amount;
}

kernel void nothing() {}
