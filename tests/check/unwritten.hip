// Device memory is written, or not, in one of several ways, and then read. Arguments: the way, and 1 to leave a gap.
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <string>
#include <vector>

#define CHECK(call) \
  if (call) std::exit(2)

template <class T>
__global__ void write(T* all, size_t count, size_t skipped) {
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i < count && i != skipped) all[i] = i;
}

template <class T>
__global__ void copy(T* to, const T* from) { to[threadIdx.x] = from[threadIdx.x]; }

template <class T>
__global__ void transpose(T* to, const T* from) { to[threadIdx.x] = from[threadIdx.x % 16 * 16 + threadIdx.x / 16]; }

template <class T>
__global__ void use(const T* all, size_t first, int* out) { out[threadIdx.x] = all[first + threadIdx.x] * 3 + 1; }

// As a product that is split along K: whole tiles go to a workspace, and only `rows` of them are wanted.
__global__ void partial_sums(int* workspace, int rows) {
  __shared__ int tile[256];
  if (threadIdx.x < rows) tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  workspace[threadIdx.x] = tile[threadIdx.x ^ 1] * 3;
}

__global__ void fix_up(int* out, const volatile int* workspace, int rows, bool branches) {
  const int sum = workspace[threadIdx.x] + 1;
  if (branches ? sum == 12345 : threadIdx.x < rows) out[threadIdx.x] = branches ? 0 : sum;
}

template <class T>
T* fresh(size_t count) {
  T* made;
  CHECK(hipMalloc(&made, count * sizeof(T)));
  return made;
}

template <class T>
T* written(size_t count, size_t skipped) {
  T* all = fresh<T>(count);
  write<<<(count + 255) / 256, 256>>>(all, count, skipped);
  return all;
}

template <class T>
void read(const T* all, size_t first = 0) { use<<<1, 256>>>(all, first, fresh<int>(256)); }

int main(int, char** arguments) {
  const std::string way = arguments[1];
  const size_t gap = std::atoi(arguments[2]), none = -1, large = 1 << 20;
  // The word that lanewise marks new memory with is as good a value as any other.
  const std::vector<unsigned> marks(large, 0xffbad5a7);
  if (way == "word") read(written<int>(256, gap ? 100 : none));
  if (way == "byte") read(written<unsigned char>(256, gap ? 101 : none));
  if (way == "far") {
    const size_t count = size_t{1} << 28;
    int* all = fresh<int>(count);
    write<<<1, 256>>>(all + count - 256, 256, gap ? 255 : none);
    read(all, count - 256);
  }
  if (way == "upload" || way == "large-upload") {
    const size_t count = way == "upload" ? 256 : large;
    unsigned* all = fresh<unsigned>(count);
    CHECK(hipMemcpy(all, marks.data(), 4 * (count - gap), hipMemcpyHostToDevice));
    read(all, count - 256);
  }
  if (way == "fill") {
    unsigned* all = fresh<unsigned>(256);
    CHECK(hipMemsetD32(all, marks[0], 256 - gap));
    read(all);
  }
  if (way == "fill-bytes") {
    unsigned char* all = fresh<unsigned char>(260);
    CHECK(hipMemset(all, 0xa7, 257 - gap));
    read(all, 1);
  }
  if (way == "copy" || way == "kernel-copy") {
    int *from = written<int>(256, gap ? 7 : none), *to = written<int>(256, none);
    if (way == "copy") CHECK(hipMemcpy(to, from, 1024, hipMemcpyDeviceToDevice));
    if (way == "kernel-copy") copy<<<1, 256>>>(to, from);
    read(to);
  }
  if (way == "transpose") {
    unsigned char *from = gap ? fresh<unsigned char>(256) : written<unsigned char>(256, none), *to = fresh<unsigned char>(256);
    transpose<<<1, 256>>>(to, from);
    read(to);
  }
  if (way == "host-bytes") {
    unsigned char* all = fresh<unsigned char>(257);
    for (size_t i = 0; i < 257 - gap; ++i) all[i] = 255;
    read(all, 1);
  }
  if (way == "unaligned-copy") {
    unsigned char *from = written<unsigned char>(300, gap ? 50 : 299), *to = fresh<unsigned char>(300);
    CHECK(hipMemcpy(to + 1, from + 2, 298, hipMemcpyDeviceToDevice));
    read(to, 1);
  }
  if (way == "host") {
    int* all = fresh<int>(256);
    for (size_t i = gap; i < 256; ++i) all[i] = 0;
    read(all);
  }
  if (way.rfind("workspace", 0) == 0) {
    int *workspace = fresh<int>(256), *out = fresh<int>(256), result[256];
    const auto is = [&](const char* end) { return way == std::string("workspace") + end; };
    for (int round = 0; round < 2; ++round) {
      partial_sums<<<1, 256>>>(workspace, 100);
      if (!is("-unread")) fix_up<<<1, 256>>>(out, workspace, is("-used") ? 101 : 100, is("-decides"));
    }
    CHECK(hipMemcpy(result, is("-copied") ? workspace : out, sizeof result, hipMemcpyDeviceToHost));
  }
  return hipDeviceSynchronize();
}
