#pragma once

#include <array>

#include "base/types.h"

namespace lanewise::ir {

inline constexpr u32 kMaxLanes = 64;
inline constexpr u32 kMaxVgprs = 1024;  // accumulation registers included

/// Numbers in the scalar file, the same on every target. Below 106 they are s0 to s105.
namespace sreg {
inline constexpr u32 vcc = 106;   // two words
inline constexpr u32 ttmp = 108;  // sixteen words
inline constexpr u32 m0 = 124;
inline constexpr u32 null = 125;  // never read or written: the semantics give zero, and drop the write
inline constexpr u32 exec = 126;  // two words
inline constexpr u32 scc = 128;   // 0 or 1
/// MODE, in the layout of GCN's. Code is translated for one value of it, so a write must end in Exit::jump.
inline constexpr u32 mode = 129;
inline constexpr u32 flat_scratch = 130;  // two words
inline constexpr u32 xnack_mask = 132;    // two words
inline constexpr u32 tba = 134;           // two words: the trap handler's byte address, or zero for none
inline constexpr u32 tma = 136;           // two words
inline constexpr u32 trapsts = 138;
inline constexpr u32 status = 139;  // without SCC, EXECZ and VCCZ, which are derived
/// Where the wave runs, for the hardware-id registers: its index in its workgroup, and its workgroup's compute unit.
inline constexpr u32 wave_index = 140;
inline constexpr u32 compute_unit = 141;
inline constexpr u32 lds_bytes = 142;    // the workgroup's allocation
inline constexpr u32 first_spare = 143;  // for other hardware registers that only hold what was written
/// Two words: how far an instruction that runs in several passes has come. See Program::continues.
inline constexpr u32 progress = 158;
inline constexpr u32 count = 160;
}  // namespace sreg

/// The registers of one wave, in the layout that both engines and plain functions work on.
struct Registers {
  std::array<u32, sreg::count> scalar{};
  u32* vector = nullptr;  // `vgprs` rows of `lanes` words, 64-byte aligned
  u32 lanes = 0;
  u32 vgprs = 0;

  u32* row(u32 vgpr) const { return vector + std::size_t{vgpr} * lanes; }
  u64 pair(u32 first) const { return scalar[first] | u64{scalar[first + 1]} << 32; }
  void set_pair(u32 first, u64 value) {
    scalar[first] = static_cast<u32>(value);
    scalar[first + 1] = static_cast<u32>(value >> 32);
  }
  /// Word by word: they are written so, and the host cannot forward two stores to one load.
  LaneMask exec() const {
    const volatile u32* words = &scalar[sreg::exec];
    return words[0] | (lanes == 64 ? LaneMask{words[1]} << 32 : 0);
  }
  bool all_active() const { return exec() == low_bits(lanes); }
};

}  // namespace lanewise::ir
