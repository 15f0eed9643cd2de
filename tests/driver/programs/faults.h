#pragma once

#include <cassert>

#include "common.h"

// None of these should return.

inline void add_and_wait(int* values, int count) {
  launch_add(values, count, 1);
  HIP(hipDeviceSynchronize());
}

inline void overrun_by_one() { add_and_wait(DeviceArray<int>(100).data, 101); }

inline void overrun_towards_a_neighbour() {
  const DeviceArray<int> first(1024), second(1024);
  add_and_wait(first.data < second.data ? first.data : second.data, 1025);
}

inline void use_after_free() {
  int* stale = DeviceArray<int>(100).data;
  add_and_wait(stale, 100);
}

inline void use_after_free_and_reuse() {
  int* stale = DeviceArray<int>(100).data;
  const DeviceArray<int> next(pattern<int>(100));
  add_and_wait(stale, 100);
}

inline void pageable_pointer() { add_and_wait(pattern<int>(100).data(), 100); }

inline void overrun_managed() {
  int* values = nullptr;
  HIP(hipMallocManaged(&values, 100 * sizeof(int)));
  add_and_wait(values, 101);
}

inline void peer_without_access() {
  const DeviceArray<int> values(100);
  HIP(hipSetDevice(1));
  add_and_wait(values.data, 100);
}

inline void use_managed_after_free() {
  int* values = nullptr;
  HIP(hipMallocManaged(&values, 100 * sizeof(int)));
  HIP(hipFree(values));
  add_and_wait(values, 100);
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

inline void failed_assertion() {
  insist<<<1, 4>>>(3);
  HIP(hipDeviceSynchronize());
}
