// Follows links through a table, and then swaps results within the workgroup. `slow` declares far more LDS than it uses,
// so few waves fit on a compute unit, and nothing can run while they wait for their loads.
//
//   lanewise compare low_occupancy.cl --kernel slow --kernel fixed --gpu rx7900xtx --grid 3072 --block 64 \
//       --arg out=zeros:u32:196608 --arg iota:u32:196608

static void follow(global uint* out, global const uint* next, local uint* shared) {
  uint at = get_global_id(0);
  for (uint hop = 0; hop < 32; ++hop) at = next[at];
  shared[get_local_id(0)] = at;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = shared[63 - get_local_id(0)];
}

kernel void slow(global uint* out, global const uint* next) {
  local uint shared[8192];
  follow(out, next, shared);
}

kernel void fixed(global uint* out, global const uint* next) {
  local uint shared[64];
  follow(out, next, shared);
}
