#pragma once

// Every bit of every register and of memory has a shadow, which is set while the bit is undefined.

#include <array>

#include "check/event.h"

namespace lanewise::check {

/// Where undefined bits came from.
struct Origin {
  static constexpr u16 kMostSources = 0x7fff;

  /// The instruction that first read them, as an index into a table. Zero while none has.
  u16 source : 15 = 0;
  u16 computed : 1 = 0;  // they have been through arithmetic, rather than only moved
};

/// Of what an earlier launch has stored, and reported: see launch::UndefinedResults.
inline constexpr Origin kEarlierResult{.source = 1, .computed = 1};

/// The shadow of a node.
struct Shadow {
  LaneMask lanes = 0;  // with undefined bits. A value that does not vary has all or none
  bool varying = false;
  Origin origin;
  std::array<u64, ir::kMaxLanes> bits;  // in those lanes; of a value that does not vary, in the first

  u64 at(u32 lane) const { return lanes >> lane & 1 ? bits[varying ? lane : 0] : 0; }
  void set(u32 lane, u64 undefined) {
    bits[lane] = undefined;
    if (undefined != 0) lanes |= varying ? lane_bit(lane) : ~LaneMask{0};
  }
};

/// Gives a node that is pure, a call or a move between lanes its shadow, from those of its arguments.
void propagate(const machine::Step& step, ir::Id id, std::span<Shadow> shadows);

/// What a matrix product leaves undefined, found by running it again with other values in the undefined bits.
/// `undefined` has a word for each lane of each of the wave's vector registers. It returns the same for the results.
std::vector<u32> propagate(const ir::WaveFunction& function, const ir::Registers& registers,
                           std::span<const u32> undefined);

}  // namespace lanewise::check
