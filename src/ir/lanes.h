#pragma once

// The primitives that work on a whole wave, for both engines. Each array has a word for each lane.

#include <algorithm>
#include <bit>

#include "ir/program.h"

namespace lanewise::ir {

inline void shuffle_lanes(u32* __restrict result, const u32* value, const u32* lane, u32 lanes) {
  for (u32 i = 0; i < lanes; ++i) result[i] = value[lane[i] & (lanes - 1)];
}

inline void push_lanes(u32* __restrict result, const u32* value, const u32* lane, LaneMask mask, u32 lanes) {
  std::fill_n(result, lanes, 0);
  for (mask &= low_bits(lanes); mask != 0; mask &= mask - 1) {
    const u32 i = std::countr_zero(mask);
    result[lane[i] & (lanes - 1)] = value[i];
  }
}

inline constexpr u32 kIndexedSgprs = 128;

inline u32 read_sgpr_at(const Registers& registers, u32 number) {
  return registers.scalar[number < kIndexedSgprs ? number : 0];
}

inline void write_sgpr_at(Registers& registers, u32 number, u32 value) {
  if (number < kIndexedSgprs) registers.scalar[number] = value;
}

inline void read_vgpr_at(u32* result, const Registers& registers, u32 number) {
  std::copy_n(registers.row(number < registers.vgprs ? number : 0), registers.lanes, result);
}

inline void write_vgpr_at(Registers& registers, u32 number, const u32* value, LaneMask mask) {
  if (number >= registers.vgprs) return;
  u32* row = registers.row(number);
  for (u32 i = 0; i < registers.lanes; ++i) row[i] = mask >> i & 1 ? value[i] : row[i];
}

}  // namespace lanewise::ir
