// Comes before OpenCL source that is compiled against libclc, whose work-item functions expect Mesa's kernel arguments.
// These read the HSA dispatch packet instead, so they suit every code object version, and partial workgroups too.
#line 4 "<lanewise>"

#define LANEWISE_BUILTIN static inline __attribute__((overloadable, always_inline, unused))

LANEWISE_BUILTIN size_t get_enqueued_local_size(uint d) {
  return d < 3 ? ((__constant ushort*)__builtin_amdgcn_dispatch_ptr())[2 + d] : 1;
}

LANEWISE_BUILTIN size_t get_global_size(uint d) {
  return d < 3 ? ((__constant uint*)__builtin_amdgcn_dispatch_ptr())[3 + d] : 1;
}

LANEWISE_BUILTIN uint get_work_dim(void) { return ((__constant ushort*)__builtin_amdgcn_dispatch_ptr())[1] & 3; }

LANEWISE_BUILTIN size_t get_global_offset(uint d) { return 0; }

LANEWISE_BUILTIN size_t get_group_id(uint d) {
  return d == 0   ? __builtin_amdgcn_workgroup_id_x()
         : d == 1 ? __builtin_amdgcn_workgroup_id_y()
         : d == 2 ? __builtin_amdgcn_workgroup_id_z()
                  : 0;
}

LANEWISE_BUILTIN size_t get_local_id(uint d) {
  return d == 0   ? __builtin_amdgcn_workitem_id_x()
         : d == 1 ? __builtin_amdgcn_workitem_id_y()
         : d == 2 ? __builtin_amdgcn_workitem_id_z()
                  : 0;
}

LANEWISE_BUILTIN size_t get_num_groups(uint d) {
  return ((uint)get_global_size(d) - 1) / (uint)get_enqueued_local_size(d) + 1;
}

LANEWISE_BUILTIN size_t get_local_size(uint d) {
  uint full = get_enqueued_local_size(d), left = (uint)get_global_size(d) - (uint)get_group_id(d) * full;
  return left < full ? left : full;
}

// A grid has fewer than 2^32 work-items along each dimension.
LANEWISE_BUILTIN size_t get_global_id(uint d) {
  return (uint)get_group_id(d) * (uint)get_enqueued_local_size(d) + (uint)get_local_id(d);
}

LANEWISE_BUILTIN size_t get_global_linear_id(void) {
  return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

LANEWISE_BUILTIN size_t get_local_linear_id(void) {
  return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

#undef LANEWISE_BUILTIN
