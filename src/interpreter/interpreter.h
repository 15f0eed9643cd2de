#pragma once

#include "interpreter/routine.h"
#include "machine/executor.h"

namespace lanewise::interpreter {

/// A kernel's routines, prepared as they are first needed. Threads may share it.
class Routines {
 public:
  explicit Routines(machine::Code& code) : code_(code) {}

 private:
  friend class Interpreter;
  friend class Stepper;

  /// As far as the first exit, with at most so many instructions. One that is to be observable has just one.
  Routine prepare_routine(u64 pc, u32 mode, std::size_t most, bool observable, bool all_active = false);

  machine::Code& code_;
  machine::CodeCache<Routine> blocks_[2], observed_[2];  // by whether all lanes are active at the start
  machine::CodeCache<Routine> instructions_;
};

/// Runs fused blocks of instructions, a whole wave at a time.
class Interpreter final : public machine::BlockExecutor {
 public:
  Interpreter(Routines& routines, machine::ThreadState& thread) : routines_(routines), thread_(thread) {}

  machine::Stop run(machine::Wave& wave) override;
  machine::Stop run_block(machine::Wave& wave);
  machine::Stop run_observed(machine::Wave& wave, const machine::Block& block,
                             machine::BlockObserver& observer) override;

 private:
  Routines& routines_;
  machine::ThreadState& thread_;
};

/// Runs one instruction at a time, and shows each to an observer. It stops where the observer no longer watches the
/// wave or, with `single_steps`, after every instruction. The blocks that the observer lets pass go to `full_speed`.
class Stepper final : public machine::Executor {
 public:
  Stepper(Routines& routines, machine::ThreadState& thread, machine::Observer& observer, bool single_steps,
          machine::BlockExecutor& full_speed)
      : routines_(routines),
        thread_(thread),
        observer_(observer),
        single_steps_(single_steps),
        full_speed_(full_speed) {}

  machine::Stop run(machine::Wave& wave) override;

 private:
  machine::Stop step(machine::Wave& wave);
  machine::Stop run_skipping_blocks(machine::Wave& wave, machine::BlockObserver& observer);

  Routines& routines_;
  machine::ThreadState& thread_;
  machine::Observer& observer_;
  bool single_steps_;
  machine::BlockExecutor& full_speed_;
};

}  // namespace lanewise::interpreter
