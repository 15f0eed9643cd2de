// Launches whose memory no argument leads to plainly, and that read what was never written, or print.
#include <hip/hip_runtime.h>

#include <cstdint>
#include <cstdio>
#include <vector>

struct Node {
  uintptr_t disguised_next;
  int value;
};
constexpr uintptr_t kDisguise = 0x5555aaaa5555aaaa;

__global__ void walk(const Node* node, int* sum) {
  for (*sum = 0; node; node = reinterpret_cast<const Node*>(node->disguised_next ^ kDisguise)) *sum += node->value;
}

__global__ void follow(int* const* table, int* out, int index) { *out = *table[index]; }

__global__ void copy(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x] > 0 ? 1 : 2; }

__global__ void print(int* lengths, int* order) {
  const int turn = atomicAdd(order, 1);
  if (threadIdx.x % 64 != 0) return;
  lengths[turn / 64] = printf("%d|%-5s|%*.*f|%#x|%lld|%c|%%|%s\n", int(threadIdx.x), "ab", 8, 2, -2.5, 255, -1LL << 40, 'z',
                              "a text that is longer than the fifty-six bytes of one packet");
}

template <class T>
T* make(size_t count, const T* values = nullptr) {
  T* memory = nullptr;
  if (hipMalloc(&memory, count * sizeof(T)) != hipSuccess) abort();
  if (values && hipMemcpy(memory, values, count * sizeof(T), hipMemcpyHostToDevice) != hipSuccess) abort();
  return memory;
}

int main() {
  const std::vector<int> secret(1000, 0x53534553);
  int* const unrelated = make<int>(secret.size(), secret.data());
  Node* list = nullptr;
  for (int i = 1; i <= 10; i++) {
    const Node node{reinterpret_cast<uintptr_t>(list) ^ kDisguise, i};
    list = make<Node>(1, &node);
  }
  walk<<<1, 1>>>(list, make<int>(1));

  int* const table[] = {make<int>(1, secret.data()), unrelated};
  follow<<<1, 1>>>(make<int*>(2, table), make<int>(1), 0);
  copy<<<1, 64>>>(make<int>(64), make<int>(64));
  const int zeros[4] = {};
  print<<<1, 192>>>(make<int>(3, zeros), make<int>(1, zeros));
  return hipDeviceSynchronize() != hipSuccess;
}
