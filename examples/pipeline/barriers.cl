// A sum through the LDS. With 256 work-items, four waves wait for each other at every step. With 64 there is one wave,
// and the compiler leaves the barriers out.
//   lanewise pipeline barriers.cl --gpu r9-380 -DITEMS=256 --arg iota:u32:256 --wave-count 4
//   lanewise pipeline barriers.cl --gpu r9-380 -DITEMS=64 --arg iota:u32:64
__attribute__((reqd_work_group_size(ITEMS, 1, 1))) kernel void sum(global uint* values) {
  local uint partial[ITEMS];
  const uint own = get_local_id(0);
  partial[own] = values[own];
  for (uint reach = ITEMS / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own < reach) partial[own] += partial[own + reach];
  }
  if (own == 0) values[0] = partial[0];
}
