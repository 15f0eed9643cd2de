#include <hip/hip_runtime.h>

__global__ void twice(int* out, const int* in) { out[threadIdx.x] = 2 * in[threadIdx.x]; }  // uninitialised-read, use-after-free

__global__ void total(int* sum) { *sum = blockIdx.x + 1; }  // global-race

__global__ void pick(int* out, int index) {
  using Arguments = const __attribute__((address_space(4))) int*;
  *out = ((Arguments)__builtin_amdgcn_kernarg_segment_ptr())[index];  // out-of-bounds
}

// Some of these get the very byte that marks new memory, and their padding is never written.
struct alignas(8) Padded { char tag; };
__global__ void tag(Padded* all) { all[threadIdx.x].tag = threadIdx.x; }
__global__ void bump(Padded* all) { all[threadIdx.x].tag += 1; }

int main(int count, char**) {
  int *a, *b, host[64] = {};
  if (hipMalloc(&a, sizeof host) || hipMalloc(&b, sizeof host)) return 2;
  if (hipMemcpy(a, host, sizeof host / 2, hipMemcpyHostToDevice)) return 2;
  twice<<<1, 32>>>(b, a);
  twice<<<1, 64>>>(b, a);  // only half has been written
  if (hipMemset(a, 0, sizeof host)) return 2;
  twice<<<1, 64>>>(b, a);
  twice<<<1, 64>>>(a, b);
  for (int i = 0; i < 2; i++) total<<<2, 1>>>(a);
  Padded* padded;
  if (hipMalloc(&padded, 256 * sizeof *padded)) return 2;
  tag<<<1, 256>>>(padded);
  bump<<<1, 256>>>(padded);
  pick<<<1, 1>>>(a, 2);
  pick<<<1, 1>>>(a, 200);
  if (hipDeviceSynchronize() || hipFree(a)) return 2;
  if (count == 1) twice<<<1, 64>>>(b, a);
  return hipDeviceSynchronize();
}
