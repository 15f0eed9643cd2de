// Each kernel shows one part of the kernel ABI.

kernel void ids(global uint* out) {
  global uint* mine = out + 13 * get_global_linear_id();
  for (int d = 0; d < 3; ++d) {
    mine[d] = get_local_id(d);
    mine[3 + d] = get_group_id(d);
    mine[6 + d] = get_local_size(d);
    mine[9 + d] = get_num_groups(d);
  }
  mine[12] = get_work_dim();
}

// In code object version 5 and later: block counts, then sizes and remainders, and the number of dimensions.
kernel void hidden(global uint* out) {
  constant uint* counts = (constant uint*)__builtin_amdgcn_implicitarg_ptr();
  constant ushort* shorts = (constant ushort*)counts;
  for (int i = 0; i < 3; ++i) out[i] = counts[i];
  for (int i = 0; i < 6; ++i) out[3 + i] = shorts[6 + i];
  out[9] = shorts[32];
}

constant int primes[] = {2, 3, 5, 7};
global int bias = 100, zeroed;
global int* global pointer = &bias;

__attribute__((noinline)) int pick(int* table, int i) { return table[i]; }

kernel void globals(global int* out) {
  int i = get_global_id(0), table[32];
  for (int j = 0; j < 32; ++j) table[j] = j * i;
  out[i] = primes[i % 4] + *pointer + zeroed + pick(table, i % 32);
}

typedef struct {
  char small;
  global const float* data;
  short scale;
} Job;

kernel void structure(global float* out, uchar extra, Job job, double more) {
  int i = get_global_id(0);
  out[i] = job.data[i] * job.scale + job.small + extra + (float)more;
}

kernel void locals(global int* out, local int* a, local int* b) {
  local int own[128];
  int i = get_local_id(0);
  own[i] = i, a[i] = 1000 * i, b[i] = 1000000 * i;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = own[127 - i] + a[127 - i] + b[127 - i];
}
