#pragma once

#include <array>

#include "machine/code.h"
#include "machine/mmu.h"

namespace lanewise::machine {

/// What the engines on one host thread share, whichever wave they run.
struct ThreadState {
  ThreadState(const Memory& memory, bool page_bounds, bool is_repeatable)
      : repeatable(is_repeatable), mmu(memory, page_bounds) {}

  /// The value of ir::Op::clock, with so many instructions of its block still to come.
  u64 clock(bool real_time, u32 later);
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
  /// After Stop::service: the instruction's address, and its Exit::value.
  u64 exit_pc = 0, exit_value = 0;

  /// Clocks count instructions, not the host's time, so that every run sees the same.
  const bool repeatable;
  /// But once they have been read so often that waves must be waiting for them, the host's time is added.
  bool waits_by_host_time = false;
  u64 clock_reads = 0, waiting_since = 0;
  u32 clock_mhz = 1000;
  u64 last_clock[2] = {};

  u64* executions = nullptr;                // if they are counted: see Code::add_counter
  u64 compiled = 0, accesses_in_spans = 0;  // likewise: see DispatchResult
  std::array<bool, Code::kMaxApproximations> approximations_met{};
  Mmu mmu;
  std::vector<CacheLine> lines;
};

}  // namespace lanewise::machine
