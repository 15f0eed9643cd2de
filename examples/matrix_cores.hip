// Multiplies two 16x16 matrices of halves with one wave's matrix instruction: MFMA on CDNA, WMMA on RDNA 3 and 4.
//
//   lanewise run --gpu mi300x examples/matrix_cores.hip
//   lanewise run --gpu gfx1201 examples/matrix_cores.hip
//
// `lanewise matrix --gpu G` shows which lane holds each element.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

constexpr int N = 16;

struct Operands {
  _Float16 a[N][N], b[N][N];
  float product[N][N];
};

/// One lane's share of a matrix.
template <class T, int Count>
using Fragment = T __attribute__((ext_vector_type(Count)));

__global__ void multiply(Operands* m) {
  // A lane holds part of one row of A, and part of one column of B and of the product.
  [[maybe_unused]] const int line = threadIdx.x % N, group = threadIdx.x / N;
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
  // Four groups of lanes, each with a quarter of the line.
  Fragment<_Float16, 4> a, b;
  for (int i = 0; i < 4; i++) a[i] = m->a[line][4 * group + i], b[i] = m->b[4 * group + i][line];
  const auto product = __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, Fragment<float, 4>{}, 0, 0, 0);
  for (int i = 0; i < 4; i++) m->product[4 * group + i][line] = product[i];
#elif defined(__GFX11__)
  // Both groups hold the whole line, and take turns at the rows of the product.
  Fragment<_Float16, 16> a, b;
  for (int i = 0; i < 16; i++) a[i] = m->a[line][i], b[i] = m->b[i][line];
  const auto product = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, Fragment<float, 8>{});
  for (int i = 0; i < 8; i++) m->product[2 * i + group][line] = product[i];
#elif defined(__GFX12__)
  // Two groups, each with half of the line.
  Fragment<_Float16, 8> a, b;
  for (int i = 0; i < 8; i++) a[i] = m->a[line][8 * group + i], b[i] = m->b[8 * group + i][line];
  const auto product = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, Fragment<float, 8>{});
  for (int i = 0; i < 8; i++) m->product[8 * group + i][line] = product[i];
#else
  // No matrix cores.
  for (int row = group; row < N; row += blockDim.x / N) {
    float sum = 0;
    for (int k = 0; k < N; k++) sum += float(m->a[row][k]) * float(m->b[k][line]);
    m->product[row][line] = sum;
  }
#endif
}

void check(hipError_t status) {
  if (status == hipSuccess) return;
  fprintf(stderr, "HIP: %s\n", hipGetErrorString(status));
  exit(1);
}

int main() {
  // Small integers, so that the product is exact however it is summed.
  const auto a = [](int row, int column) { return (3 * row + column) % 17 - 8; };
  const auto b = [](int row, int column) { return (row + 5 * column * column) % 13 - 6; };
  Operands host = {};
  for (int row = 0; row < N; row++) {
    for (int column = 0; column < N; column++)
      host.a[row][column] = a(row, column), host.b[row][column] = b(row, column);
  }

  hipDeviceProp_t gpu;
  check(hipGetDeviceProperties(&gpu, 0));
  Operands* device = nullptr;
  check(hipMalloc(&device, sizeof host));
  check(hipMemcpy(device, &host, sizeof host, hipMemcpyHostToDevice));
  multiply<<<1, gpu.warpSize>>>(device);
  check(hipGetLastError());
  check(hipMemcpy(&host, device, sizeof host, hipMemcpyDeviceToHost));
  check(hipFree(device));

  int right = 0;
  for (int row = 0; row < N; row++) {
    for (int column = 0; column < N; column++) {
      int expected = 0;
      for (int k = 0; k < N; k++) expected += a(row, k) * b(k, column);
      right += host.product[row][column] == expected;
    }
  }
  printf("%s, wave%d: %d of %d elements match the CPU's\n", gpu.name, gpu.warpSize, right, N * N);
  return right != N * N;
}
