#include "interpreter/interpreter.h"

#include "interpreter/handlers.h"
#include "ir/fuse.h"
#include "ir/primitives.h"

namespace lanewise::interpreter {
namespace {

using machine::Stop;
using machine::ThreadState;
using machine::Wave;

constexpr std::size_t kMaxBlockInstructions = 64;

/// Counts the routine's instructions, and gives it a frame.
[[gnu::always_inline]] inline Frame enter(const Routine& routine, Wave& wave, ThreadState& thread) {
  thread.executed += routine.pcs.size() - 1;
  thread.limit -= routine.poll_cost;
  for (const u8 index : routine.approximations) thread.approximations_met[index] = true;
  if (thread.executions) ++thread.executions[routine.counter];
  wave.pc = routine.pcs.back();
  auto* constants = const_cast<u32*>(routine.constants.data());
  return {{thread.temporaries(routine.temporary_words), constants, wave.registers.scalar.data(), wave.registers.vector},
          wave.registers.lanes,
          &wave,
          &thread,
          &routine.program};
}

/// Takes the routine's exit.
[[gnu::always_inline]] inline Stop leave(const Routine& routine, const Frame& frame) {
  const ir::Exit& exit = routine.program.exit;
  const u64 value = ir::join(*frame[routine.exit_value[0]], *frame[routine.exit_value[1]]);
  ThreadState& thread = *frame.thread;
  switch (exit.kind) {
    case ir::Exit::Kind::next: return Stop::next_block;
    case ir::Exit::Kind::branch:
      if (value == 0) return Stop::next_block;
      frame.wave->pc = exit.target;
      if (exit.target >= routine.pcs.back()) return Stop::next_block;
      break;
    case ir::Exit::Kind::jump:
    case ir::Exit::Kind::call: frame.wave->pc = value & ~u64{3}; break;
    default:
      thread.exit_pc = routine.pcs.end()[-2];
      thread.exit_value = value;
      return machine::stop_at(exit.kind);
  }
  return thread.executed >= thread.limit ? Stop::yielded : Stop::next_block;
}

class ObservedStep final : public machine::Step {
 public:
  ObservedStep(const Routine& routine, const Frame& frame)
      : Step(*frame.wave, *routine.first), routine_(routine), frame_(frame) {}

  u64 value(ir::Id node, u32 lane) const override {
    if (program[node].type == ir::Type::b1) return mask(node) >> lane & 1;
    return words(node, program[node].varying ? lane : 0);
  }

  const u32* row(ir::Id node, u32 word) const override { return frame_[routine_.values[node][word]]; }

  LaneMask mask(ir::Id node) const override { return words(node, 0) & low_bits(frame_.lanes); }

 private:
  u64 words(ir::Id node, u32 index) const {
    const auto& at = routine_.values[node];
    return ir::join(frame_[at[0]][index], frame_[at[1]][index]);
  }

  const Routine& routine_;
  const Frame& frame_;
};

}  // namespace

Routine Routines::prepare_routine(u64 pc, u32 mode, std::size_t most, bool observable, bool all_active) {
  std::vector<const machine::Translation*> instructions;
  std::vector<const ir::Program*> programs;
  do {
    instructions.push_back(&code_.at(pc, mode));
    programs.push_back(&instructions.back()->program);
    pc = instructions.back()->instruction.next();
  } while (programs.back()->exit.kind == ir::Exit::Kind::next && programs.size() < most);
  Routine routine = prepare(observable ? *programs[0] : ir::fuse(programs, ir::Live::everything(), all_active),
                            instructions, observable);
  routine.counter = code_.add_counter(std::move(instructions));
  return routine;
}

Stop Interpreter::run(Wave& wave) {
  for (;;) {
    if (const Stop stop = run_block(wave); stop != Stop::next_block) return stop;
  }
}

Stop Interpreter::run_block(Wave& wave) {
  ThreadState& thread = thread_;
  const bool all_active = wave.registers.all_active();
  const Routine& routine = routines_.blocks_[all_active].get(wave.pc, wave.mode(), [&] {
    return routines_.prepare_routine(wave.pc, wave.mode(), kMaxBlockInstructions, false, all_active);
  });
  const Frame frame = enter(routine, wave, thread);
  for (const MicroOp& op : routine.ops) {
    op.handler(op, frame);
    if (thread.mmu.faulted) [[unlikely]]
      return Stop::faulted;
  }
  return leave(routine, frame);
}

Stop Interpreter::run_observed(Wave& wave, const machine::Block& block, machine::BlockObserver& observer) {
  static const MicroOp::Handler show = showing_handler();
  const bool all_active = wave.registers.all_active();
  const Routine& routine = routines_.observed_[all_active].get(block.key(), wave.mode(), [&] {
    return routines_.prepare_routine(wave.pc, wave.mode(), block.instructions.size(), false, all_active);
  });
  Frame frame = enter(routine, wave, thread_);
  frame.observer = &observer;
  frame.instructions = block.instructions.size();
  const bool& faulted = thread_.mmu.faulted;
  for (const MicroOp& op : routine.ops) {
    if (op.access) show(op, frame);
    if (faulted) [[unlikely]]
      break;
    op.handler(op, frame);
  }
  return faulted ? Stop::faulted : leave(routine, frame);
}

Stop Stepper::run(Wave& wave) {
  if (auto* skipper = observer_.as_block_observer(); skipper && !single_steps_)
    return run_skipping_blocks(wave, *skipper);
  for (;;) {
    observer_.before_step(wave);
    const u64 from = wave.pc;
    const Stop stop = step(wave);
    if (stop != Stop::next_block || single_steps_ || (wave.pc <= from && !observer_.watches(wave))) return stop;
  }
}

Stop Stepper::step(Wave& wave) {
  ThreadState& thread = thread_;
  machine::Observer& observer = observer_;
  const Routine& routine = routines_.instructions_.get(
      wave.pc, wave.mode(), [&] { return routines_.prepare_routine(wave.pc, wave.mode(), 1, true); });
  const machine::Translation& translation = *routine.first;
  const Frame frame = enter(routine, wave, thread);
  const ObservedStep step(routine, frame);
  wave.pc = routine.pcs.front();

  auto op = routine.ops.begin();
  for (; op != routine.ops.end(); ++op) {
    const ir::Node& node = translation.program[op->node];
    if (ir::is_write(node.op) || node.op == ir::Op::wave_call) break;
    if (op->access) observer.on_access(step, node);
    if (!op->access || node.op != ir::Op::atomic || !observer.takes_over_atomic()) op->handler(*op, frame);
  }
  if (!thread.mmu.faulted) observer.on_step(step);
  wave.pc = routine.pcs.back();
  if (thread.mmu.faulted) return Stop::faulted;
  for (; op != routine.ops.end(); ++op) op->handler(*op, frame);
  const Stop stop = leave(routine, frame);
  observer.after_step(wave, translation);
  return stop;
}

Stop Stepper::run_skipping_blocks(Wave& wave, machine::BlockObserver& observer) {
  Stop stop = Stop::next_block;
  while (stop == Stop::next_block) {
    if (const machine::Block* block = observer.enter_block(wave, routines_.code_)) {
      stop = full_speed_.run_observed(wave, *block, observer);
      observer.leave_block();
    } else {
      stop = step(wave);
    }
  }
  return stop;
}

}  // namespace lanewise::interpreter
