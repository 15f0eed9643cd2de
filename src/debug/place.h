#pragma once

#include <functional>
#include <span>

#include "debug/history.h"
#include "trace/names.h"

namespace lanewise::debug {

using trace::Space;

/// Names a wave whether or not it exists at the time.
struct WaveId {
  u64 workgroup = 0;  // its number
  u32 index = 0;

  static WaveId of(const machine::Wave& wave) { return {wave.workgroup->number, wave.index}; }
  bool operator==(const WaveId&) const = default;
};

/// Where a value is kept: one or two registers, or up to eight bytes of memory.
struct Place {
  /// In Space::sgpr.
  static constexpr u64 kPc = ir::sreg::count;

  Space space;
  WaveId wave;  // whose registers, scratch or workgroup's LDS
  u64 at;       // a register's number, or an address
  u32 bytes = 4;
  LaneMask lanes = 1;  // of vector registers and scratch

  bool has_lanes() const { return space == Space::vgpr || space == Space::scratch; }
  /// In registers or in bytes, as `at` counts.
  u32 extent() const { return trace::is_register(space) ? divide_up(bytes, 4) : bytes; }
  /// The lanes that wrote any of it.
  LaneMask writers(const Event& event) const;
};

/// Calls `use` with each run of host memory behind `size` bytes at `at` in one lane. False if some of them do not
/// exist, after the calls for those before.
bool for_each_span(const machine::Wave& wave, const machine::Memory& memory, Space space, u64 at, u32 size, u32 lane,
                   const std::function<void(std::span<std::byte>)>& use);

/// In each of the place's lanes, without a type. Throws InputError if it does not exist.
trace::Values read(const Place& place, const machine::Wave& wave, const trace::Names& names);

}  // namespace lanewise::debug
