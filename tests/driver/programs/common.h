#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "expect.h"

#define HIP(call) EXPECT((call) == hipSuccess)

template <class T>
struct DeviceArray {
  T* data = nullptr;
  size_t count;

  explicit DeviceArray(size_t count) : count(count) { HIP(hipMalloc(&data, bytes())); }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    HIP(hipMemcpy(data, values.data(), bytes(), hipMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { HIP(hipFree(data)); }

  size_t bytes() const { return count * sizeof(T); }
  std::vector<T> read() const {
    std::vector<T> values(count);
    HIP(hipMemcpy(values.data(), data, bytes(), hipMemcpyDeviceToHost));
    return values;
  }
};

/// Values that differ from their neighbours at any distance.
template <class T>
std::vector<T> pattern(size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; i++) values[i] = static_cast<T>(static_cast<unsigned>(i * 2654435761U) >> 12);
  return values;
}

inline bool is_sum(const int* values, int count, int added) {
  const std::vector<int> before = pattern<int>(count);
  for (int i = 0; i < count; i++) {
    if (values[i] != before[i] + added) return false;
  }
  return true;
}

extern "C" __global__ void add(int* values, int count, int amount) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += amount;  // add's access
}

inline void launch_add(int* values, int count, int amount, hipStream_t stream = nullptr) {
  add<<<(count + 127) / 128, 128, 0, stream>>>(values, count, amount);
  HIP(hipGetLastError());
}
