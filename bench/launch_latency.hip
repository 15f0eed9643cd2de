// Prints the median microseconds of an empty launch and its wait, and of a launch in a long queue of them.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

__global__ void nothing() {}

double microseconds_each(int launches_per_wait, int waits) {
  std::vector<double> samples;
  for (int sample = 0; sample < waits; sample++) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches_per_wait; i++) nothing<<<1, 64>>>();
    if (hipDeviceSynchronize() != hipSuccess) exit(1);
    samples.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2] / launches_per_wait;
}

int main() {
  const double alone = microseconds_each(1, 20000);
  printf("%f %f\n", alone, microseconds_each(1000, 21));
}
