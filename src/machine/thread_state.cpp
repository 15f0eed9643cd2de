#include "machine/thread_state.h"

#include <algorithm>
#include <chrono>

namespace lanewise::machine {
namespace {

u64 host_nanoseconds() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

u64 ThreadState::clock(bool real_time, u32 later) {
  constexpr u64 kCyclesAnInstruction = 4, kRealTimeMhz = 100, kReadsOfAWait = 1 << 18;
  const u64 mhz = real_time ? kRealTimeMhz : clock_mhz;
  if (waits_by_host_time && ++clock_reads == kReadsOfAWait) waiting_since = host_nanoseconds();
  const u64 nanoseconds = !repeatable || waiting_since != 0 ? host_nanoseconds() - waiting_since : 0;
  const u64 counted = repeatable ? (executed - later) * kCyclesAnInstruction * mhz / clock_mhz : 0;
  const u64 ticks = counted + nanoseconds / 1000 * mhz + nanoseconds % 1000 * mhz / 1000;
  return last_clock[real_time] = std::max(ticks, last_clock[real_time] + 1);
}

}  // namespace lanewise::machine
