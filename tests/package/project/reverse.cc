#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int kCount = 256;
constexpr int kReversals = 1;

__global__ void reverse(int* values) {
  __shared__ int staged[kCount];
  for (int i = 0; i < kReversals; i++) {
    staged[threadIdx.x] = values[threadIdx.x];
    __syncthreads();  // everyone has written
    values[threadIdx.x] = staged[kCount - 1 - threadIdx.x];
    __syncthreads();  // everyone has read
  }
}

int main() {
  int host[kCount], *device;
  for (int i = 0; i < kCount; i++) host[i] = i;
  if (hipMalloc(&device, sizeof host) || hipMemcpy(device, host, sizeof host, hipMemcpyHostToDevice)) return 1;
  reverse<<<1, kCount>>>(device);
  if (hipMemcpy(host, device, sizeof host, hipMemcpyDeviceToHost)) return 1;
  for (int i = 0; i < kCount; i++) {
    if (host[i] != kCount - 1 - i) return 1;
  }
  std::puts("reversed");
}
