#pragma once

#include <deque>
#include <mutex>

#include "interpreter/interpreter.h"
#include "jit/x86/emit.h"

namespace lanewise::jit {

/// What a launch needs of compiled code.
struct Demands {
  bool registers_outlive_waves = false;  // someone reads them after `s_endpgm`
  bool counts_executions = false;
  bool yields_exactly = false;  // where the interpreter would, so that the order of waves does not depend on the engine

  auto operator<=>(const Demands&) const = default;
};

/// A kernel's traces. Threads may share it.
class CompiledCode {
 public:
  CompiledCode(Emitter& emitter, machine::Code& code, const Demands& demands)
      : emitter_(emitter), code_(code), demands_(demands), flow_(code, demands.registers_outlive_waves) {}

  const Stubs& stubs() const { return emitter_.stubs(); }
  /// Each observed block has a place of its own.
  Place& place(u64 pc, u32 mode, const machine::Block* block = nullptr);
  /// Gives an entry a trace for the wave that stands there. If it has one, that is put behind the new one, or kept.
  void compile(Entry& entry, const machine::Wave& wave, machine::Mmu& mmu, const machine::Block* block);

 private:
  void install(Entry& entry, Trace trace);

  Emitter& emitter_;
  machine::Code& code_;
  Demands demands_;
  machine::CodeCache<std::unique_ptr<Place>> places_;

  std::mutex mutex_;
  Flow flow_;
  std::deque<Compiled> traces_;
};

/// Runs traces, and interprets where there are none yet. Code is compiled once so many waves have come to it.
class Jit final : public machine::BlockExecutor {
 public:
  Jit(CompiledCode& code, interpreter::Interpreter& interpreter, machine::ThreadState& thread, u32 threshold,
      std::atomic<double>& compile_seconds);

  machine::Stop run(machine::Wave& wave) override;
  BatchStop run_batch(std::span<machine::Wave> waves) override;
  machine::Stop run_observed(machine::Wave& wave, const machine::Block& block,
                             machine::BlockObserver& observer) override;

 private:
  void set_frame(machine::Wave& wave);
  machine::Stop run_from(machine::Wave* wave, Place& place);
  bool has_code(Entry& entry, const machine::Wave& wave, const machine::Block* block = nullptr);
  bool compile(Entry& entry, const machine::Wave& wave, const machine::Block* block);

  CompiledCode& code_;
  interpreter::Interpreter& interpreter_;
  machine::ThreadState& thread_;
  u32 threshold_;
  std::atomic<double>& compile_seconds_;
  const Stubs stubs_;
  Context& context_;
};

}  // namespace lanewise::jit
