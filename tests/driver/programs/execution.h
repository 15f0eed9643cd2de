#pragma once

#include <hip/hip_runtime.h>
// HIP 5 needs it first.
#include <hip/hip_cooperative_groups.h>
#include <hip/hiprtc.h>
#include <unistd.h>

#include <chrono>
#include <string>
#include <thread>

#include "common.h"

__global__ void wait_for(int* flag) {
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0) __builtin_amdgcn_s_sleep(1);
}

/// Holds a stream up until the host says so.
struct Gate {
  int* flag = nullptr;

  explicit Gate(hipStream_t stream) {
    HIP(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
    *flag = 0;
    wait_for<<<1, 1, 0, stream>>>(flag);
  }
  ~Gate() { HIP(hipHostFree(flag)); }
  void open() const { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }
};

__global__ void twice(int* values) { values[threadIdx.x] *= 2; }

inline void streams() {
  hipStream_t first, second;
  HIP(hipStreamCreateWithFlags(&first, hipStreamNonBlocking));
  HIP(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));
  hipEvent_t added;
  HIP(hipEventCreate(&added));
  const DeviceArray<int> values(std::vector<int>(8, 1));

  // Unless the second stream waits for the first, it doubles before the addition.
  const Gate gate(first);
  launch_add(values.data, 8, 2, first);
  HIP(hipEventRecord(added, first));
  HIP(hipStreamWaitEvent(second, added, 0));
  twice<<<1, 8, 0, second>>>(values.data);
  bool called = false;
  HIP(hipStreamAddCallback(
      second, [](hipStream_t, hipError_t, void* flag) { *static_cast<bool*>(flag) = true; }, &called, 0));
  usleep(20000);
  EXPECT(hipEventQuery(added) == hipErrorNotReady);
  EXPECT(hipStreamQuery(second) == hipErrorNotReady);
  (void)hipGetLastError();
  gate.open();
  HIP(hipStreamSynchronize(second));
  EXPECT(called);
  EXPECT(values.read() == std::vector<int>(8, 6));
  HIP(hipStreamDestroy(first));
  HIP(hipStreamDestroy(second));
}

inline void elapsed_time() {
  hipEvent_t start, stop;
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&stop));
  const auto before = std::chrono::steady_clock::now();
  HIP(hipEventRecord(start));
  HIP(hipEventSynchronize(start));
  const Gate gate(nullptr);
  HIP(hipEventRecord(stop));
  usleep(30000);
  gate.open();
  HIP(hipEventSynchronize(stop));
  const std::chrono::duration<float, std::milli> whole = std::chrono::steady_clock::now() - before;
  float milliseconds = 0;
  HIP(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(milliseconds >= 29 && milliseconds <= whole.count() + 1);
}

inline void graphs() {
  hipStream_t stream;
  HIP(hipStreamCreate(&stream));
  const DeviceArray<int> scratch(64);
  int* values = nullptr;
  HIP(hipHostMalloc(&values, scratch.bytes()));
  for (int i = 0; i < 64; i++) values[i] = i;

  hipGraph_t graph;
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  HIP(hipMemcpyAsync(scratch.data, values, scratch.bytes(), hipMemcpyHostToDevice, stream));
  launch_add(scratch.data, 64, 1, stream);
  twice<<<1, 64, 0, stream>>>(scratch.data);
  HIP(hipMemcpyAsync(values, scratch.data, scratch.bytes(), hipMemcpyDeviceToHost, stream));
  HIP(hipStreamEndCapture(stream, &graph));
  hipGraphExec_t executable;
  HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 3; round++) {
    HIP(hipGraphLaunch(executable, stream));
    HIP(hipStreamSynchronize(stream));
  }
  for (int i = 0; i < 64; i++) EXPECT(values[i] == 8 * i + 14);
  HIP(hipGraphExecDestroy(executable));
  HIP(hipGraphDestroy(graph));
  HIP(hipHostFree(values));
}

__global__ void reverse(int* values, int count) {
  extern __shared__ int staged[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = values[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = staged[count - 1 - i];
}

inline void dynamic_lds() {
  const std::vector<int> before = pattern<int>(16384);
  const DeviceArray<int> values(before);
  reverse<<<1, 256, values.bytes()>>>(values.data, 16384);
  EXPECT(values.read() == std::vector<int>(before.rbegin(), before.rend()));
}

__host__ __device__ __attribute__((noinline)) int chase(const int* links, int start) { return links[links[start]]; }
__host__ __device__ int shuffle_privately(int seed) {
  int links[301];
  for (int i = 0; i < 301; i++) links[i] = (i * 7 + seed) % 301;
  return chase(links, seed % 301);
}
__global__ void use_scratch(int* values) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = shuffle_privately(i);
}

inline void scratch() {
  const DeviceArray<int> values(3 * 96);
  use_scratch<<<3, 96>>>(values.data);
  const std::vector<int> results = values.read();
  for (int i = 0; i < 3 * 96; i++) EXPECT(results[i] == shuffle_privately(i));
}

__global__ void greet(float value) {
  if (threadIdx.x % 70 == 1) printf("thread %d says %s and %.2f\n", int(threadIdx.x), "hello", value);
}

inline void device_printf() {
  greet<<<1, 128>>>(2.5F);
  HIP(hipDeviceSynchronize());
}

__global__ void use_heap(int* sums) {
  const int count = threadIdx.x == 0 ? 3000 : 1 + threadIdx.x;  // the largest comes straight from the host
  volatile int* block = static_cast<int*>(malloc(count * sizeof(int)));
  for (int i = 0; i < count; i++) block[i] = i;
  for (int i = 0; i < count; i++) sums[threadIdx.x] += block[i];
  free(const_cast<int*>(block));
}

__global__ void allocate_each(void** blocks) { blocks[blockIdx.x * blockDim.x + threadIdx.x] = malloc(16); }
__global__ void free_each(void** blocks) { free(blocks[blockIdx.x * blockDim.x + threadIdx.x]); }

inline void device_malloc() {
  const DeviceArray<void*> blocks(512);
  allocate_each<<<2, 256>>>(blocks.data);
  free_each<<<2, 256>>>(blocks.data);
  const DeviceArray<int> sums(std::vector<int>(40));
  use_heap<<<1, 40>>>(sums.data);
  const std::vector<int> results = sums.read();
  EXPECT(results[0] == 2999 * 3000 / 2);
  for (int i = 1; i < 40; i++) EXPECT(results[i] == i * (i + 1) / 2);
}

inline void add_through(hipModule_t module) {
  hipFunction_t function;
  HIP(hipModuleGetFunction(&function, module, "add"));
  DeviceArray<int> values(pattern<int>(200));
  int count = 200, amount = 9;
  void* arguments[] = {&values.data, &count, &amount};
  HIP(hipModuleLaunchKernel(function, 2, 1, 1, 128, 1, 1, 0, nullptr, arguments, nullptr));
  EXPECT(is_sum(values.read().data(), 200, 9));
  HIP(hipModuleUnload(module));
}

inline void module_load() {
  for (int round = 0; round < 2; round++) {
    hipModule_t module;
    HIP(hipModuleLoad(&module, getenv("MODULE")));
    add_through(module);
  }
}

inline void run_time_compilation() {
  const char* source = R"(extern "C" __global__ void add(int* values, int count, int amount) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] += amount;
  })";
  hiprtcProgram program;
  EXPECT(hiprtcCreateProgram(&program, source, "add.hip", 0, nullptr, nullptr) == HIPRTC_SUCCESS);
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, 0));
  const std::string target = std::string("--gpu-architecture=") + properties.gcnArchName;
  const char* options[] = {target.c_str()};
  EXPECT(hiprtcCompileProgram(program, 1, options) == HIPRTC_SUCCESS);
  size_t size = 0;
  EXPECT(hiprtcGetCodeSize(program, &size) == HIPRTC_SUCCESS);
  std::vector<char> code(size);
  EXPECT(hiprtcGetCode(program, code.data()) == HIPRTC_SUCCESS);
  hipModule_t module;
  HIP(hipModuleLoadData(&module, code.data()));
  add_through(module);
}

__global__ void rotate(int* values, int rounds) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const int i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x;
  for (int round = 0; round < rounds; round++) {
    const int from_next_group = values[(i + blockDim.x) % count];
    grid.sync();
    values[i] = from_next_group;
    grid.sync();
  }
}

inline void cooperative_launch() {
  constexpr int kGroups = 12, kThreads = 128, kCount = kGroups * kThreads;
  const std::vector<int> before = pattern<int>(kCount);
  DeviceArray<int> values(before);
  int rounds = 3;
  void* arguments[] = {&values.data, &rounds};
  HIP(hipLaunchCooperativeKernel(reinterpret_cast<void*>(rotate), kGroups, kThreads, arguments, 0, nullptr));
  const std::vector<int> after = values.read();
  for (int i = 0; i < kCount; i++) EXPECT(after[i] == before[(i + rounds * kThreads) % kCount]);
}

inline void host_threads() {
  std::vector<std::thread> threads;
  hipStream_t streams[6];
  for (int amount = 1; amount <= 6; amount++) {
    threads.emplace_back([amount, &streams] {
      hipStream_t& stream = streams[amount - 1];
      HIP(hipStreamCreate(&stream));
      for (int round = 0; round < 5; round++) {
        const DeviceArray<int> values(pattern<int>(700));
        for (int i = 0; i < 10; i++) launch_add(values.data, 700, amount, stream);
        HIP(hipStreamSynchronize(stream));
        EXPECT(is_sum(values.read().data(), 700, 10 * amount));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  // Not sooner: in HIP 6.3 a copy on the null stream looks at every other stream, without keeping it alive.
  for (hipStream_t stream : streams) HIP(hipStreamDestroy(stream));
}
