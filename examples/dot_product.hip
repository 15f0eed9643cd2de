// A whole HIP program: one kernel multiplies two vectors, and another adds up the products, 64 at a time.
//
//   lanewise run --gpu mi210 examples/dot_product.hip -- 1000
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

constexpr int kBlock = 64;

__global__ void multiply(double* products, const double* x, const double* y, int n) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  if (i < n) products[i] = x[i] * y[i];
}

__global__ void reduce(double* sums, const double* values, int n) {
  __shared__ double partial[kBlock];
  const int own = threadIdx.x, i = blockIdx.x * kBlock + own;
  partial[own] = i < n ? values[i] : 0;
  for (int reach = kBlock / 2; reach > 0; reach /= 2) {
    __syncthreads();
    if (own < reach) partial[own] += partial[own + reach];
  }
  if (own == 0) sums[blockIdx.x] = partial[0];
}

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorString(error));
  std::exit(1);
}

static int blocks_for(int n) { return (n + kBlock - 1) / kBlock; }

int main(int argc, char** argv) {
  const int count = argc > 1 ? std::atoi(argv[1]) : 4096;
  if (count < 1) check(hipErrorInvalidValue);
  std::vector<double> host(count);
  std::iota(host.begin(), host.end(), 1);

  double *x, *values, *sums;
  for (double** buffer : {&x, &values, &sums}) check(hipMalloc(buffer, count * sizeof(double)));
  check(hipMemcpy(x, host.data(), count * sizeof(double), hipMemcpyHostToDevice));

  multiply<<<blocks_for(count), kBlock>>>(values, x, x, count);
  for (int n = count; n > 1; n = blocks_for(n)) {
    reduce<<<blocks_for(n), kBlock>>>(sums, values, n);
    std::swap(sums, values);
  }

  double result;
  check(hipMemcpy(&result, values, sizeof result, hipMemcpyDeviceToHost));
  std::printf("The squares from 1 to %d add up to %.0f\n", count, result);
}
