#pragma once

#include "machine/code.h"
#include "machine/fault.h"
#include "machine/wave.h"

namespace lanewise::machine {

/// One instruction of one wave, while it runs.
class Step {
 public:
  Step(const Wave& w, const Translation& t) : wave(w), translation(t), instruction(t.instruction), program(t.program) {}

  /// What a node has computed, in one lane if it varies. A b1 is 0 or 1.
  virtual u64 value(ir::Id node, u32 lane = 0) const = 0;
  /// The low or the high word of a b32 or b64 that varies, for each lane.
  virtual const u32* row(ir::Id node, u32 word) const = 0;
  /// The lanes in which a b1 is true.
  virtual LaneMask mask(ir::Id node) const = 0;
  /// Where a load, store or atomic goes in one lane, in its own space, with its constant offset.
  u64 address(const ir::Node& memory, u32 lane) const {
    const u64 sum = value(memory.args[0], lane) + program.access(memory).offset;
    return sum & low_bits(ir::bit_count(program[memory.args[0]].type));
  }

  const Wave& wave;
  const Translation& translation;
  const isa::Instruction& instruction;
  const ir::Program& program;

 protected:
  ~Step() = default;
};

class BlockObserver;
class Meter;

/// A tool that watches a launch. Calls come on the launching thread, in an order that is the same on every run.
class Observer {
 public:
  virtual ~Observer() = default;

  // The scheduler does more for these two kinds of observer.
  virtual BlockObserver* as_block_observer() { return nullptr; }
  virtual Meter* as_meter() { return nullptr; }

  /// If so, the launch may use every core. Each thread asks once for its own observer, which then gets all the calls
  /// for that thread's workgroups.
  virtual bool has_one_for_each_thread() const { return false; }
  virtual Observer& for_this_thread() { return *this; }

  /// Its waves' registers are set up. Other workgroups may start before it ends, but only if waves poll or run long.
  virtual void on_workgroup_start(const Workgroup& /*workgroup*/) {}
  virtual void on_workgroup_end(const Workgroup& /*workgroup*/) {}
  /// Every wave that is still running has arrived.
  virtual void on_barrier_open(const Workgroup& /*workgroup*/) {}

  /// Asked whenever a wave starts, passes a barrier or jumps back. If not, the wave goes on at full speed, unseen.
  virtual bool watches(const Wave& /*wave*/) { return true; }
  /// The last call, while the waves and their translations still exist. `fault` is null unless one stopped the launch.
  virtual void on_launch_end(const Fault* /*fault*/) {}

  /// Asked now and then. If it has seen that no wave can ever finish, the launch stops with a deadlock.
  virtual bool sees_deadlock() const { return false; }

  /// The wave is about to fetch an instruction. A debugger may change it here, or throw to abandon the launch.
  virtual void before_step(Wave& /*wave*/) {}
  /// Before a load, store or atomic touches memory. The nodes before `memory` have their values.
  virtual void on_access(const Step& /*step*/, const ir::Node& /*memory*/) {}
  /// Asked after that, of an atomic. If so the engine leaves it out, and its result is junk.
  virtual bool takes_over_atomic() { return false; }
  /// Every node has its value and memory is up to date, but the registers are still as the instruction found them.
  /// An instruction that faults in memory does not get this far.
  virtual void on_step(const Step& /*step*/) {}
  /// The registers are written and the PC has moved on.
  virtual void after_step(const Wave& /*wave*/, const Translation& /*done*/) {}
};

}  // namespace lanewise::machine
