// Mistakes in managing memory. `./memory NAME 1` makes one, and `./memory NAME 0` is its corrected twin.
#include <hip/hip_runtime.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../include/lanewise_allocator.h"

constexpr int n = 1024, bytes = n * sizeof(int);
bool faulty;
hipStream_t s, t;

__global__ void set(int* to, int count) {
  if (const int i = blockIdx.x * 256 + threadIdx.x; i < count) to[i] = 1;
}
__global__ void increment(int* values) { values[blockIdx.x * 256 + threadIdx.x] += 1; }
__global__ void add_float(float* total) { unsafeAtomicAdd(total, 1.0f); }
__global__ void set_bit(int* bits) { atomicOr(bits + threadIdx.x, 2); }
__global__ void count(int* total) { atomicAdd(total, 1); }
#define ON(stream) n / 256, 256, 0, stream

int* from_pool(int size) {
  int* block;
  hipMallocAsync(reinterpret_cast<void**>(&block), size, s);  // from the pool
  return block;
}

void used_after_free_async() {
  int* a = from_pool(bytes);
  if (faulty) hipFreeAsync(a, s);
  set<<<ON(s)>>>(a, n);
  if (!faulty) hipFreeAsync(a, s);
}

void freed_on_another_stream() {
  int* a = from_pool(bytes);
  hipStreamSynchronize(s);
  set<<<ON(s)>>>(a, n);
  hipFreeAsync(a, faulty ? t : s);
}

void overrun_of_a_reused_block() {
  hipFreeAsync(from_pool(bytes), s);
  int* smaller = from_pool(bytes - 4);
  set<<<ON(s)>>>(smaller, faulty ? n : n - 1);
  hipFreeAsync(smaller, s);
}

void stale_values_in_a_reused_block() {
  int* a = from_pool(bytes);
  set<<<ON(s)>>>(a, n);
  hipFreeAsync(a, s);
  int* b = from_pool(bytes);
  set<<<ON(s)>>>(b, faulty ? n - 1 : n);
  increment<<<ON(s)>>>(b);
  hipFreeAsync(b, s);
}

void unwritten(int* values) {
  for (int i = 0; i < (faulty ? n - 1 : n); i++) values[i] = 0;
  increment<<<ON(s)>>>(values);
}
void unwritten_pinned() {
  int* values;
  hipHostMalloc(&values, bytes);
  unwritten(values);
  hipHostFree(values);
}
void unwritten_managed() {
  int* values;
  hipMallocManaged(&values, bytes);
  unwritten(values);
  hipFree(values);
}

/// Two blocks side by side in a pool of the program's own.
void with_blocks(void (*use)(int* first, int* second)) {
  int* pool;
  hipMalloc(&pool, 4 * bytes);
  lanewise_pool_created(pool, 4 * bytes);
  lanewise_block_allocated(pool + 1, bytes);
  lanewise_block_allocated(pool + n + 2, bytes);
  use(pool + 1, pool + n + 2);
  hipFree(pool);
}
void overrun_of_own_block() {
  with_blocks([](int* first, int*) { hipMemsetAsync(first, 0, faulty ? bytes + 4 : bytes, s); });
}
void own_block_after_free() {
  with_blocks([](int* first, int* second) {
    set<<<ON(s)>>>(first, n);
    lanewise_block_freed(first);
    set<<<ON(s)>>>(faulty ? first : second, n);
  });
}
void stale_values_in_own_block() {
  with_blocks([](int* first, int*) {
    set<<<ON(s)>>>(first, n);
    lanewise_block_freed(first);
    lanewise_block_allocated(first, bytes);
    set<<<ON(s)>>>(first, faulty ? n - 1 : n);
    increment<<<ON(s)>>>(first);
  });
}

template <class T>
T* host_memory(bool fine_grained) {
  T* memory;
  hipHostMalloc(&memory, 256, fine_grained ? hipHostMallocCoherent : hipHostMallocNonCoherent);
  memset(memory, 0, 256);
  return memory;
}
void float_atomic() { add_float<<<1, 1>>>(host_memory<float>(faulty)); }
void float_atomic_in_device() {
  float* total;
  hipExtMallocWithFlags(reinterpret_cast<void**>(&total), 4, faulty ? hipDeviceMallocUncached : 0);
  hipMemset(total, 0, 4);
  add_float<<<1, 1>>>(total);
  hipFree(total);
}
void atomic_over_pcie() { (faulty ? set_bit : count)<<<1, 32>>>(host_memory<int>(true)); }

void ignored_error() {
  set<<<1, 4096>>>(nullptr, 0);  // too large a block
  if (!faulty && hipGetLastError() == hipSuccess) exit(40);
}

struct Owner {
  int* memory = nullptr;
  ~Owner() { hipFree(memory); }
};
void leak() {
  static Owner owner;
  int* memory;
  hipMalloc(&memory, 100);  // perhaps never freed
  if (!faulty) owner.memory = memory;
}

void overrun() {
  int* memory;
  hipMalloc(&memory, bytes - 4);  // too little
  set<<<ON(s)>>>(memory, n);
}

/// While a page is guarded, the program's own handler gets its faults and no others.
void own_fault() {
  int *pinned = host_memory<int>(true), *a = from_pool(bytes);
  hipMemcpyAsync(pinned, a, 4, hipMemcpyDeviceToHost, s);
  signal(SIGSEGV, [](int) { _exit(faulty ? 43 : 44); });
  hipMemcpyAsync(pinned + 1, a, 4, hipMemcpyDeviceToHost, s);
  static_cast<volatile int*>(pinned)[2] = 1;
  hipMemcpyAsync(pinned + 3, a, 4, hipMemcpyDeviceToHost, s);
  if (faulty) *reinterpret_cast<volatile int*>(8) = 1;
  hipFreeAsync(a, s);
}

// These two are correct, and exit with 3 if an atomic takes effect too late.

__global__ void publish(int* sum, int* flag, int* busy) {
  if (blockIdx.x == 0) {
    atomicAdd(sum, 42);
    __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    return;
  }
  unsigned x = blockIdx.x;
  for (int i = 0; i < 50000; ++i) x = x * x + i;
  if (x == 7) *busy = x;
}
__global__ void await(int* sum, int* flag, int* seen) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) == 0) {
  }
  *seen = __hip_atomic_load(sum, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
__global__ void add_then_read(int* sum, const int* alias, int* seen) {
  atomicAdd(sum + blockIdx.x, 42);
  __syncthreads();
  if (const int now = alias[blockIdx.x + threadIdx.x]; blockIdx.x == 0) *seen = now;
}

int* zeroed() {
  int* made;
  hipMalloc(&made, bytes);
  hipMemset(made, 0, bytes);
  hipDeviceSynchronize();
  return made;
}

void expect_42(const int* seen) {
  int value = 0;
  hipDeviceSynchronize();
  hipMemcpy(&value, seen, sizeof value, hipMemcpyDeviceToHost);
  _exit(value == 42 ? 0 : 3);
}

void atomic_before_a_flag() {
  int *sum = zeroed(), *flag = zeroed(), *seen = zeroed(), *busy = zeroed();
  await<<<1, 1, 0, s>>>(sum, flag, seen);
  publish<<<64, 1, 0, t>>>(sum, flag, busy);
  expect_42(seen);
}

void atomic_and_an_alias() {
  constexpr size_t size = 2 << 20;
  hipMemAllocationProp device{};
  device.type = hipMemAllocationTypePinned;
  device.location = {hipMemLocationTypeDevice, 0};
  const hipMemAccessDesc access{device.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t handle;
  hipMemCreate(&handle, size, &device, 0);
  void* views[2];
  for (void*& view : views) {
    hipMemAddressReserve(&view, size, 0, nullptr, 0);
    hipMemMap(view, size, 0, handle, 0);
    hipMemSetAccess(view, size, &access, 1);
  }
  hipMemset(views[0], 0, bytes);
  int* seen = zeroed();
  add_then_read<<<4, 1>>>(static_cast<int*>(views[0]), static_cast<int*>(views[1]), seen);
  expect_42(seen);
}

__global__ void delay() {
  for (const long long start = wall_clock64(); wall_clock64() - start < 50000000;) {
  }
}

void wait_for_the_clock() { delay<<<1, 1>>>(); }

int main(int, char** argv) {
  faulty = atoi(argv[2]);
  hipStreamCreateWithFlags(&s, hipStreamNonBlocking);
  hipStreamCreateWithFlags(&t, hipStreamNonBlocking);
  set<<<1, 1>>>(nullptr, 0);
#define CASE(name) \
  if (strcmp(argv[1], #name) == 0) name()
  CASE(used_after_free_async);
  CASE(freed_on_another_stream);
  CASE(overrun_of_a_reused_block);
  CASE(stale_values_in_a_reused_block);
  CASE(unwritten_pinned);
  CASE(unwritten_managed);
  CASE(overrun_of_own_block);
  CASE(own_block_after_free);
  CASE(stale_values_in_own_block);
  CASE(float_atomic);
  CASE(float_atomic_in_device);
  CASE(atomic_over_pcie);
  CASE(atomic_before_a_flag);
  CASE(atomic_and_an_alias);
  CASE(wait_for_the_clock);
  CASE(ignored_error);
  CASE(leak);
  CASE(overrun);
  CASE(own_fault);
  hipDeviceSynchronize();
}
