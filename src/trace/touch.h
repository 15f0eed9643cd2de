#pragma once

// What only running an instruction tells: which lanes of which registers it wrote, and where it went in memory.

#include <bit>
#include <vector>

#include "base/lane_mask.h"
#include "machine/observer.h"

namespace lanewise::trace {

enum class Space : u8 { sgpr, vgpr, lds, scratch, global };
enum class Use : u8 { read, write, atomic };

/// Of a use of memory.
constexpr std::string_view name(Use use) { return use == Use::read ? "load" : use == Use::write ? "store" : "atomic"; }
constexpr bool is_register(Space space) { return space <= Space::vgpr; }

/// Some lanes' use of one register, or of evenly spaced addresses. What a wave does as a whole, lane 0 does.
struct Touch {
  Space space;
  Use use;
  u8 size = 1;  // for each lane: bytes of memory, or one register
  bool scalar = false;
  u32 node = 0;  // in the instruction's program; the touches of one access share it
  LaneMask lanes = 1;
  u64 first = 0;  // a register's number, or the address of the lowest lane
  u64 stride = 0;

  u64 at(u32 lane) const { return first + stride * (lane - std::countr_zero(lanes)); }
};

/// For Observer::on_access. Flat addresses, and buffers that lie in scratch, are traced to the space that they mean.
void add_memory_touches(const machine::Step& step, const ir::Node& memory, std::vector<Touch>& touches);
/// For Observer::on_step: every write, and the reads of registers that are chosen at run time.
void add_register_touches(const machine::Step& step, std::vector<Touch>& touches);

}  // namespace lanewise::trace
