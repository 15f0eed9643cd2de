#pragma once

#include <array>
#include <random>

#include "base/types.h"

namespace lanewise::test {

// clang-format off
constexpr u32 kEdges[] = {
    0, 1, 2, 15, 16, 31, 32, 63, 64, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x10000, 0xffffff, 0x7fffffff, 0xfffffffe, 0xffffffff,
    0x80000000, 0x80000001, 0x007fffff, 0x00800000, 0x3f000000, 0x3f800000, 0xbfc00000, 0x4f000000, 0x7f7fffff,  // f32
    0x7f800000, 0xff800000, 0x7f800001, 0x7fc00000, 0xffc12345, 0x477ff000,
    0x00100000, 0x3ff00000, 0xc1e00000, 0x7fefffff, 0x7ff00000, 0xfff00000, 0x7ff80000,  // the high word of f64
    0x3c003c00, 0x7c00fc00, 0x7e007c01, 0x7bff0001, 0x800003ff, 0xb8000400};  // two f16
// clang-format on

/// Seeded values for registers, with many edge cases among them.
class RandomValues {
 public:
  explicit RandomValues(u32 seed) : random_(seed) {}

  u32 below(u32 limit) { return random_() % limit; }

  u32 value() {
    const u32 moderate_float = (random_() & 0x83ff'ffff) | 0x3e00'0000;
    return below(2) ? kEdges[below(std::size(kEdges))] : below(2) ? moderate_float + (below(4) << 24) : random_();
  }

  u64 mask() {
    const u64 bits = u64{random_()} << 32 | random_();
    return std::array{
        bits, bits, bits & bits >> 7, ~u64{0}, ~u64{0}, bits << 32, u64{1} << below(64), u64{0}}[below(8)];
  }

  u32 any_mode() {
    const u32 usual = 0x3f0, flags = 0x8003ff;
    return below(2) ? usual : random_() & flags & (below(2) ? ~0xfu : ~0u);
  }

 protected:
  std::mt19937 random_;
};

}  // namespace lanewise::test
