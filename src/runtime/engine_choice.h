#pragma once

#include <algorithm>
#include <optional>

#include "runtime/grid.h"

namespace lanewise::runtime {

/// One host thread's engines, and the policy that says which of them runs a wave.
class EngineChoice {
 public:
  EngineChoice(Grid& grid, machine::ThreadState& thread, machine::Observer* observer);

  /// `observer` is the launch's if it sees this workgroup, and otherwise null.
  machine::Executor& for_wave(const machine::Wave& wave, machine::Observer* observer);
  /// An engine for all of a workgroup's waves. Null if each has to be asked for in turn.
  machine::Executor* for_batch(std::span<const machine::Wave> waves, machine::Observer* observer) {
    const auto is_watched = [&](const machine::Wave& wave) { return observer->watches(wave); };
    if (shuffled_ || (observer && std::ranges::any_of(waves, is_watched))) return nullptr;
    return &full_speed();
  }

 private:
  machine::BlockExecutor& full_speed() { return jit_ ? static_cast<machine::BlockExecutor&>(*jit_) : interpreter_; }

  Engine wanted_;
  bool shuffled_;
  machine::Observer nobody_;
  interpreter::Interpreter interpreter_;
  std::optional<jit::Jit> jit_;
  interpreter::Stepper observed_, unobserved_;
};

}  // namespace lanewise::runtime
