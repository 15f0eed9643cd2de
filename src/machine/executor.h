#pragma once

#include <span>

#include "ir/program.h"
#include "machine/block_observer.h"
#include "machine/wave.h"

namespace lanewise::machine {

/// Why an engine gave a wave back. The wave's PC is where it would go on.
enum class Stop : u8 {
  next_block,  // the wave can go on at once, in code that has to be looked up
  yielded,     // the thread's budget is used up
  faulted,     // see Mmu::take_fault. The PC is past the whole block
  end,
  barrier,
  barrier_wait,
  service,  // any other exit to the scheduler: see ThreadState::exit_pc
};

/// For an exit that hands the wave to the scheduler.
constexpr Stop stop_at(ir::Exit::Kind kind) {
  switch (kind) {
    case ir::Exit::Kind::end: return Stop::end;
    case ir::Exit::Kind::barrier: return Stop::barrier;
    case ir::Exit::Kind::barrier_wait: return Stop::barrier_wait;
    default: return Stop::service;
  }
}

/// An engine as the scheduler sees it, on one host thread.
class Executor {
 public:
  struct BatchStop {
    Stop stop;
    u32 wave = 0;               // whose stop that is. The waves after it have not had their turn
    bool others_ended = false;  // the waves before it have ended, rather than reached a barrier
  };

  virtual ~Executor() = default;

  virtual Stop run(Wave& wave) = 0;
  /// For a workgroup's waves, which all stand at the same place. An engine may run them in turn, and pass barriers by
  /// itself, for as long as they all stop at the same place.
  virtual BatchStop run_batch(std::span<Wave> waves) { return {run(waves.front())}; }
};

/// An engine that runs at full speed, and so can also run the blocks that an observer lets pass.
class BlockExecutor : public Executor {
 public:
  virtual Stop run_observed(Wave& wave, const Block& block, BlockObserver& observer) = 0;
};

}  // namespace lanewise::machine
