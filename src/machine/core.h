#pragma once

#include <array>

#include "machine/code.h"
#include "machine/port.h"

namespace lanewise::machine {

/// What a host thread lends to the wave that it is running.
struct Core {
  /// What a block that may be polling takes from the budget, beyond its instructions.
  static constexpr i64 kPollCost = 1 << 10;

  Core(const Memory& memory, bool page_bounds) : port(memory, page_bounds) {}

  /// The value of ir::Op::clock.
  u64 clock(bool real_time);
  /// Room for a block's intermediate values.
  u32* temporaries(std::size_t words) {
    if (words > lines.size() * std::size(CacheLine{}.words))
      lines.resize(divide_up(words, std::size(CacheLine{}.words)));
    return reinterpret_cast<u32*>(lines.data());
  }

  /// Instructions run on this thread. A block counts whole when it starts.
  i64 executed = 0;
  /// A wave yields at a backward branch or a jump once `executed` has reached this.
  i64 limit = 0;
  /// Of an exit that hands the wave to the scheduler, barriers and `end` aside: its instruction, and Exit::value.
  u64 exit_pc = 0, exit_value = 0;

  /// Clocks count instructions, not the host's time, so that every run sees the same.
  bool repeatable = false;
  u32 clock_mhz = 1000;
  u64 last_clock[2] = {};

  u64* executions = nullptr;  // if they are counted: see Code::add_counter
  std::array<bool, Code::kMaxApproximations> approximations_met{};
  Port port;
  /// For the JIT's prefetches: by window, where each eight lanes went last.
  u64 trails[4 * Port::kWindowsOfAKind][ir::kMaxLanes / 8] = {};
  /// For the JIT: how many more waves should not try to take a loop lane by lane, and how many after the next that
  /// loses.
  struct Rest {
    u8 left, next;
  } lane_loop_rests[61] = {};
  std::vector<CacheLine> lines;
};

/// Why an engine gave a wave back: the exit that it reached, with the PC past it. Three kinds mean something else.
using Stop = ir::Exit::Kind;
inline constexpr Stop kYielded = Stop::next;    // the budget is used up
inline constexpr Stop kLeft = Stop::jump;       // for code that the engine does not have at hand
inline constexpr Stop kFaulted = Stop::branch;  // see Port::take_fault. The PC is past the block

}  // namespace lanewise::machine
