#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "ir/program.h"

namespace lanewise::machine {

struct Workgroup;

struct alignas(64) CacheLine {
  u32 words[16];
};

/// All of a wave's state. Both engines work on it in place, so a wave can pass from one to the other between blocks.
struct alignas(64) Wave {
  enum class State : u8 { ready, at_barrier, at_grid_barrier, at_named_barrier, at_cluster_barrier, ended };

  ir::Registers registers;
  u64 pc = 0;

  std::byte* lds = nullptr;      // the workgroup's
  std::byte* scratch = nullptr;  // word w of lane l is at (w * lanes + l) * 4
  u64 scratch_address = 0;       // where buffer instructions find it
  u32 lds_bytes = 0;             // as the hardware rounds it up
  u32 scratch_bytes = 0;         // for each lane

  Workgroup* workgroup = nullptr;
  u32 index = 0;  // within the workgroup
  State state = State::ready;
  u32 grid_barrier = 0;        // the GWS resource that it waits at
  u64 signals = 0, waits = 0;  // at the barrier, so far: its nth wait ends when the barrier has opened n times
  u64 grid_barrier_phase = 0;
  u32 joined = 0;  // the named barrier that it listens to, or zero
  /// The openings of that barrier, and of its cluster's, that it has waited for or that came before it listened.
  u64 joined_phase = 0, cluster_phase = 0;

  u32 mode() const { return registers.scalar[ir::sreg::mode]; }
  bool is_in_scratch(u64 address) const { return address - scratch_address < u64{scratch_bytes} * registers.lanes; }
};

/// A barrier that opens each time that it has had as many signals as it has members.
struct CountedBarrier {
  u32 members = 0, signals = 0;
  u64 phase = 0;  // how often it has opened

  void open_if_full() {
    if (members == 0 || signals < members) return;
    signals = 0;
    ++phase;
  }
};

/// Workgroups that run at once, perhaps on several host threads. Each is one member of the barrier.
struct Cluster {
  u64 number = 0;
  std::mutex mutex;
  CountedBarrier barrier;
};

/// A place for one workgroup at a time on a host thread.
struct Workgroup {
  Dim3 id{0, 0, 0};
  Dim3 size{0, 0, 0};  // in work-items: less than the launch's at the edge of the grid
  u64 number = 0;      // x counts fastest
  std::span<Wave> waves;

  u32 running = 0;        // waves that have not ended
  u32 arrived = 0;        // at the barrier
  u64 barrier_phase = 0;  // how often it has opened

  std::array<CountedBarrier, ir::kNamedBarriers + 1> named_barriers;  // by number
  std::shared_ptr<Cluster> cluster;                                   // null if it is in none

  std::vector<Wave> all_waves;
  std::vector<CacheLine> storage;  // vector registers and LDS
  std::shared_ptr<std::byte> scratch;
};

}  // namespace lanewise::machine
