#include "runtime/engine_choice.h"

#include <algorithm>

namespace lanewise::runtime {
namespace {

/// Compiling a block takes about as long as interpreting it so many times. Both grow with its IR, so the number serves
/// for a division as for a sum.
constexpr u64 kWorthCompiling = 1000;

/// In a launch of many waves, a few visits already show that a block will have enough. A tiny one waits longer, since
/// the first trace also pays for starting the compiler.
u32 visits_before_compiling(const Abi& abi) {
  constexpr u64 kFewest = 50, kMost = 4000, kManyWaves = 250;
  const u64 in_each = divide_up(abi.workgroup_size().product(), abi.context().lanes);
  return std::clamp(kWorthCompiling * kManyWaves / in_each / std::max<u64>(abi.workgroups(), 1), kFewest, kMost);
}

std::optional<jit::Jit> make_jit(Grid& grid, interpreter::Interpreter& interpreter, machine::ThreadState& thread) {
  const Engine wanted = grid.device.options().engine;
  if (wanted == Engine::interpreter) return std::nullopt;
  jit::CompiledCode* code = grid.kernel.compiled({.registers_outlive_waves = grid.dispatch.on_wave_end != nullptr,
                                                  .counts_executions = grid.dispatch.count_executions,
                                                  .yields_exactly = thread.repeatable});
  if (!code) return std::nullopt;
  return jit::Jit(*code, interpreter, thread, wanted == Engine::jit ? 0 : visits_before_compiling(grid.abi),
                  grid.compile_seconds);
}

}  // namespace

EngineChoice::EngineChoice(Grid& grid, machine::ThreadState& thread, machine::Observer* observer)
    : wanted_(grid.device.options().engine),
      shuffled_(grid.device.options().shuffle_seed.has_value()),
      interpreter_(grid.kernel.routines, thread),
      jit_(make_jit(grid, interpreter_, thread)),
      observed_(grid.kernel.routines, thread, observer ? *observer : nobody_, shuffled_, full_speed()),
      unobserved_(grid.kernel.routines, thread, nobody_, shuffled_, full_speed()) {}

machine::Executor& EngineChoice::for_wave(const machine::Wave& wave, machine::Observer* observer) {
  const bool steps = observer ? observer->watches(wave) : shuffled_ && wanted_ != Engine::jit;
  if (!steps) return full_speed();
  return observer ? observed_ : unobserved_;
}

}  // namespace lanewise::runtime
