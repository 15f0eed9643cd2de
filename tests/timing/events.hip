// Prints the milliseconds that events measure round a short launch, and round a long one.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void chain(float* x, int trips) {
  float value = x[threadIdx.x];
  for (int i = 0; i < trips; ++i) value = value * value + 0.25f;
  x[threadIdx.x] = value;
}

int main() {
  float* x = nullptr;
  hipEvent_t start, stop;
  if (hipMalloc(&x, 64 * sizeof(float)) || hipEventCreate(&start) || hipEventCreate(&stop)) return 1;
  for (const int trips : {100, 10000}) {
    float milliseconds = 0;
    if (hipEventRecord(start)) return 1;
    chain<<<1, 64>>>(x, trips);
    if (hipEventRecord(stop) || hipEventSynchronize(stop) || hipEventElapsedTime(&milliseconds, start, stop)) return 1;
    std::printf("%g\n", milliseconds);
  }
}
