#pragma once

#include <algorithm>
#include <array>

#include "base/lane_mask.h"
#include "machine/observer.h"

namespace lanewise::machine {

/// The memory that a lane really touches. One flat or buffer instruction may send its lanes to different areas.
enum class Area : u8 { global, lds, scratch };
inline constexpr std::array kAreas{Area::global, Area::lds, Area::scratch};

/// Where each lane of a load, store or atomic goes. Lane 0 stands for a scalar access.
class ResolvedAccess {
 public:
  /// A byte of one lane's private memory.
  struct ScratchByte {
    u32 owner, offset;
  };

  /// Only the nodes before `memory` need have their values.
  ResolvedAccess(const Step& step, const ir::Node& memory)
      : access(step.program.access(memory)),
        active(step.mask(memory.args[1]) & (memory.varying ? ~LaneMask{0} : 1)),
        wave_(step.wave) {
    if (active == 0) return;
    const ir::Id address = memory.args[0];
    if (step.program[address].varying) {
      read_addresses(step.row(address, 0), step.row(address, access.has_wide_address()));
    } else {
      std::fill_n(addresses.begin(), memory.varying ? step.program.lanes : 1, step.address(memory, 0));
    }
    resolve_lanes();
  }

  /// From the two words of each lane's address.
  [[gnu::always_inline]] ResolvedAccess(const Wave& wave, const ir::Access& its_access, LaneMask mask, const u32* low,
                                        const u32* high)
      : access(its_access), active(mask & low_bits(access.scalar ? 1 : wave.registers.lanes)), wave_(wave) {
    if (active == 0) return;
    if (access.scalar) {
      addresses[0] = access.has_wide_address() ? (*low | u64{*high} << 32) + access.offset : *low + access.offset;
    } else {
      read_addresses(low, high);
    }
    resolve_lanes();
  }

  LaneMask lanes(Area area) const {
    if (area == Area::global) return active & ~lds_ & ~scratch_;
    return area == Area::lds ? lds_ : scratch_;
  }
  Area area(u32 lane) const {
    if ((lds_ & lane_bit(lane)) != 0) return Area::lds;
    return (scratch_ & lane_bit(lane)) != 0 ? Area::scratch : Area::global;
  }
  /// For a lane in scratch. Only a buffer instruction can reach another lane's bytes.
  ScratchByte scratch_byte(u32 lane) const {
    const u32 owner = (interleaved & lane_bit(lane)) != 0 ? addresses[lane] / wave_.scratch_bytes : lane;
    return {owner, static_cast<u32>(addresses[lane] - u64{owner} * wave_.scratch_bytes)};
  }
  /// For a lane in scratch: the distance of its first byte from Wave::scratch_address.
  u64 scratch_position(u32 lane) const {
    const auto [owner, offset] = scratch_byte(lane);
    return ir::scratch_position(owner, offset, wave_.registers.lanes);
  }

  const ir::Access& access;
  const LaneMask active;
  /// The lanes that reach scratch by a device address, as buffer instructions do, and so see its words interleaved.
  LaneMask interleaved = 0;
  /// For each active lane: a device address, an offset in LDS, or `owner * Wave::scratch_bytes + offset` in scratch.
  std::array<u64, ir::kMaxLanes> addresses;

 private:
  [[gnu::always_inline]] void read_addresses(const u32* low, const u32* high) {
    constexpr u32 kFewestLanes = 32;
    const i32 offset = access.offset;
    for (u32 first = 0; first < wave_.registers.lanes; first += kFewestLanes) {
      u64* __restrict to = &addresses[first];
      if (access.has_wide_address()) {
        for (u32 i = 0; i < kFewestLanes; ++i) to[i] = (low[u64{first} + i] | u64{high[u64{first} + i]} << 32) + offset;
      } else {
        for (u32 i = 0; i < kFewestLanes; ++i) to[i] = low[u64{first} + i] + offset;
      }
    }
  }

  [[gnu::always_inline]] void resolve_lanes() {
    if (access.space == ir::Space::lds) {
      lds_ = active;
    } else if (access.space != ir::Space::global || wave_.scratch_bytes != 0) {
      for_each_lane(active, [&](u32 lane) { resolve(lane); });
    }
  }

  [[gnu::always_inline]] void resolve(u32 lane) {
    u64& address = addresses[lane];
    const u64 bytes = wave_.scratch_bytes, position = address - wave_.scratch_address;
    const u32 lane_bits = std::countr_zero(wave_.registers.lanes);
    const ir::Space space = access.space_at(address);
    if (space == ir::Space::scratch) {
      scratch_ |= lane_bit(lane);
      address = lane * bytes + static_cast<u32>(address);
    } else if (space == ir::Space::lds) {
      lds_ |= lane_bit(lane);
      address = static_cast<u32>(address);
    } else if (position < bytes << lane_bits) {
      scratch_ |= lane_bit(lane);
      interleaved |= lane_bit(lane);
      address = bit_field(position, 2, lane_bits) * bytes + (position >> 2 >> lane_bits) * 4 + position % 4;
    }
  }

  const Wave& wave_;
  LaneMask lds_ = 0, scratch_ = 0;
};

}  // namespace lanewise::machine
