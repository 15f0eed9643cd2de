#pragma once

#include "interpreter/routine.h"
#include "machine/code.h"
#include "machine/observer.h"

namespace lanewise::interpreter {

/// Runs a kernel's IR, a whole wave at a time. Threads may share it.
class Interpreter {
 public:
  explicit Interpreter(machine::Code& code) : code_(code) {}

  /// Runs blocks of instructions until the wave stops or the core's budget is used up.
  machine::Stop run(machine::Wave& wave, machine::Core& core);

  /// Runs one instruction, and shows it to `observer`. Gives machine::kLeft if the wave can simply go on.
  machine::Stop step(machine::Wave& wave, machine::Core& core, machine::Observer& observer);

 private:
  /// A whole block or, if it is to be observable, one instruction.
  Routine prepare_routine(u64 pc, u32 mode, bool observable);

  machine::Code& code_;
  machine::CodeCache<Routine> blocks_, instructions_;
};

}  // namespace lanewise::interpreter
