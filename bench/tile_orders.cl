// The traffic of a matrix-core GEMM: each workgroup multiplies two panels into one of `side` x `side` tiles. Workgroups
// go to the eight dies in turn, so the order of the tiles decides how many panels each die's L2 must hold.
typedef _Float16 half8v __attribute__((ext_vector_type(8)));
typedef float float4v __attribute__((ext_vector_type(4)));

__attribute__((reqd_work_group_size(256, 1, 1))) kernel void tile_orders(global float4v* c, global const half8v* a,
                                                                         global const half8v* b, uint side, uint steps,
                                                                         uint order) {
  const uint id = get_group_id(0), die = id % 8, turn = id / 8;
  uint row = id / side, column = id % side;                                                   // along the rows
  if (order == 1) row = die / 2 * side / 4 + turn / (side / 2), column = die % 2 * side / 2 + turn % (side / 2);  // patches
  if (order == 2) row = turn % side, column = (row + turn / side * 8 + die) % side;           // along the diagonals
  float4v sum = 0;
  for (uint i = get_local_id(0); i < steps * 256; i += 256) {
    const half8v left = a[row * steps * 256 + i], right = b[column * steps * 256 + i];
    sum = __builtin_amdgcn_mfma_f32_16x16x16f16(left.lo, right.lo, sum, 0, 0, 0);
    sum = __builtin_amdgcn_mfma_f32_16x16x16f16(left.hi, right.hi, sum, 0, 0, 0);
  }
  c[(row * side + column) * 256 + get_local_id(0)] = sum;
}
