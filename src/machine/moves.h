#pragma once

// What Port does with bytes once it has checked them. Each kind of move takes one lane's, or those of eight lanes at
// offsets from a base.

#include <array>
#include <cstring>

#include "ir/primitives.h"

namespace lanewise::machine {

inline constexpr u32 kOctet = 8;
using Octet = u32 __attribute__((ext_vector_type(kOctet)));

[[gnu::always_inline]] inline bool has_stride(const Octet& offsets, u32 stride) {
  return __builtin_reduce_or(offsets != offsets[0] + Octet{0, 1, 2, 3, 4, 5, 6, 7} * stride) == 0;
}

template <u32 bytes>
struct Size {};

/// Calls `use` with the size of an access as a constant, so that its copies compile to plain moves.
template <class Use>
void with_size(u32 bytes, Use use) {
  switch (bytes) {
    case 1: return use(Size<1>{});
    case 2: return use(Size<2>{});
    case 4: return use(Size<4>{});
    case 8: return use(Size<8>{});
    case 12: return use(Size<12>{});
    default: return use(Size<16>{});
  }
}

template <u32 bytes>
struct Load {
  static constexpr u32 kWords = (bytes + 3) / 4;
  std::array<u32*, 4> result;

  void operator()(u32 i, const std::byte* from) const {
    u32 words[kWords] = {};
    std::memcpy(words, from, bytes);
    for (u32 w = 0; w < kWords; ++w) result[w][i] = words[w];
  }

  [[gnu::always_inline]] void operator()(u32 first, const std::byte* base, const Octet& offsets) const {
    if (bytes == 4 && has_stride(offsets, 4)) {
      std::memcpy(result[0] + first, base + offsets[0], 4 * kOctet);
      return;
    }
    u32 words[kOctet][kWords] = {};
#pragma unroll
    for (u32 i = 0; i < kOctet; ++i) std::memcpy(words[i], base + offsets[i], bytes);
#pragma unroll
    for (u32 n = 0; n < kWords * kOctet; ++n) result[n / kOctet][first + n % kOctet] = words[n % kOctet][n / kOctet];
  }
};

template <u32 bytes>
struct Store {
  static constexpr u32 kWords = (bytes + 3) / 4;
  std::array<const u32*, 4> data;

  void operator()(u32 i, std::byte* to) const {
    u32 words[kWords];
    for (u32 w = 0; w < kWords; ++w) words[w] = data[w][i];
    std::memcpy(to, words, bytes);
  }

  [[gnu::always_inline]] void operator()(u32 first, std::byte* base, const Octet& offsets) const {
    if (bytes == 4 && has_stride(offsets, 4)) {
      std::memcpy(base + offsets[0], data[0] + first, 4 * kOctet);
      return;
    }
#pragma unroll
    for (u32 i = 0; i < kOctet; ++i) (*this)(first + i, base + offsets[i]);
  }
};

/// `update(place, data, other)` returns what the place held.
template <class T, class F>
struct Update {
  std::array<const u32*, 4> data;
  std::array<u32*, 4> result;
  F update;

  void operator()(u32 i, std::byte* place) const {
    const auto operand = [&](u32 w) -> T { return sizeof(T) == 4 ? data[w][i] : ir::join(data[w][i], data[w + 1][i]); };
    const u64 old = update(*reinterpret_cast<T*>(place), operand(0), operand(2));
    result[0][i] = old;
    if constexpr (sizeof(T) == 8) result[1][i] = old >> 32;
  }

  [[gnu::always_inline]] void operator()(u32 first, std::byte* base, const Octet& offsets) const {
#pragma unroll
    for (u32 i = 0; i < kOctet; ++i) (*this)(first + i, base + offsets[i]);
  }
};

}  // namespace lanewise::machine
