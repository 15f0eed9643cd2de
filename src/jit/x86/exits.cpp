// A trace's counts, and the ways out of it.

#include <algorithm>
#include <set>

#include "jit/x86/trace_emitter.h"

namespace lanewise::jit {

using machine::Stop;
using machine::ThreadState;
using Kind = ir::Exit::Kind;

Label TraceEmitter::rarely(std::function<void()> emit) {
  return rare_.emplace_back(code_.label(), std::move(emit)).first;
}

void TraceEmitter::count() {
  const u32 instructions = trace_.instructions.size();
  code_.effect(Inst::kIdAdd, {kExecuted, Imm(instructions)});
  if (const i64 cost = machine::poll_cost(trace_.instructions); cost != 0)
    code_.effect(Inst::kIdSub, {at(kThread, offsetof(ThreadState, limit)), Imm(cost)});
  if (links_.counter) {
    const Reg counters = code_.make(Inst::kIdMov, x86::rax, {at(kThread, offsetof(ThreadState, executions))});
    code_.effect(Inst::kIdInc, {at(counters, 8 * *links_.counter)});
    code_.effect(Inst::kIdAdd, {at(kThread, offsetof(ThreadState, compiled)), Imm(instructions)});
    code_.effect(Inst::kIdAdd,
                 {at(kThread, offsetof(ThreadState, accesses_in_spans)),
                  Imm(trace_.guards.span_of.size() - std::ranges::count(trace_.guards.span_of, ir::kNone))});
  }
  std::set<u8> met;
  for (const machine::Translation* translation : trace_.instructions) {
    if (translation->program.approximate) met.insert(translation->approximation);
  }
  for (const u8 index : met)
    code_.effect(Inst::kIdMov, {at(kThread, offsetof(ThreadState, approximations_met) + index, 1), Imm(1)});
}

void TraceEmitter::set_pc(u64 pc) {
  code_.effect(Inst::kIdMov, {x86::rax, Imm(pc)});
  code_.effect(Inst::kIdMov, {at(kWave, offsetof(machine::Wave, pc)), x86::rax});
}

void TraceEmitter::leave(Stop stop) {
  code_.effect(Inst::kIdMov, {x86::eax, Imm(stop)});
  code_.effect(Inst::kIdJmp, {Imm(stubs_.leave)});
}

void TraceEmitter::jump_to(Entry& entry) {
  code_.effect(Inst::kIdMov, {x86::rax, Imm(&entry)});
  code_.effect(Inst::kIdJmp, {at(x86::rax, offsetof(Entry, code))});
}

/// Every loop has a backward edge or a jump, and there a wave that has used its budget yields.
void TraceEmitter::yield_if_due(std::optional<u64> pc) {
  code_.effect(Inst::kIdCmp, {kExecuted, at(kThread, offsetof(ThreadState, limit))});
  code_.effect(Inst::kIdJge, {rarely([=, this] {
                 if (pc) set_pc(*pc);
                 leave(Stop::yielded);
               })});
}

void TraceEmitter::go_to(u64 pc, bool may_yield) {
  if (may_yield || trace_.goes_back) yield_if_due(pc);
  if (trace_.is_observed) {
    set_pc(pc);
    return leave(Stop::next_block);
  }
  Entry* entries = links_.place(pc, *trace_.mode).entries;
  if (trace_.all_active) return jump_to(entries[*trace_.all_active]);
  const Label partial = code_.label();
  if (lanes_ == 64) {  // the words were stored one by one, and the host cannot forward both to one load
    code_.effect(Inst::kIdMov, {x86::eax, at(kWave, 4 * ir::sreg::exec, 4)});
    code_.effect(Inst::kIdAnd, {x86::eax, at(kWave, 4 * ir::sreg::exec + 4, 4)});
  }
  code_.effect(Inst::kIdCmp, {lanes_ == 64 ? Operand(x86::eax) : at(kWave, 4 * ir::sreg::exec, 4), Imm(-1)});
  code_.effect(Inst::kIdJne, {partial});
  jump_to(entries[1]);
  code_.bind(partial);
  jump_to(entries[0]);
}

void TraceEmitter::emit_exit() {
  const ir::Exit& exit = program_.exit;
  const Reg value = exit.value == ir::kNone ? Reg() : values_[exit.value];
  const u64 end = trace_.end();
  if (exit.kind == Kind::branch) {
    const Label taken = code_.label();
    scalars_.jump_if(value, true, taken);
    go_to(end, false);
    code_.bind(taken);
    return go_to(exit.target, exit.target < end);
  }
  if (exit.kind == Kind::next) return go_to(end, false);
  if (exit.is_jump()) {
    if (const auto target = code_.known(value); target && trace_.mode) return go_to(*target & ~u64{3}, true);
    code_.effect(Inst::kIdMov, {at(kWave, offsetof(machine::Wave, pc)), code_.update(Inst::kIdAnd, value, {Imm(-4)})});
    yield_if_due({});
    code_.effect(Inst::kIdMov, {at(kContext, offsetof(Context, entry)), Imm(0)});
    return leave(Stop::next_block);
  }

  if (value.isValid()) code_.effect(Inst::kIdMov, {at(kThread, offsetof(ThreadState, exit_value)), sized(value, 8)});
  if ((exit.kind == Kind::end || exit.kind == Kind::barrier) && !trace_.is_observed) {
    set_pc(end);
    const u64 place =
        exit.kind == Kind::end ? Context::kAtEnd : reinterpret_cast<u64>(&links_.place(end, *trace_.mode));
    code_.effect(Inst::kIdMov, {x86::rax, Imm(place)});
    return code_.effect(Inst::kIdJmp, {Imm(stubs_.next_turn)});
  }
  code_.effect(Inst::kIdMov, {x86::rax, Imm(trace_.instructions.back()->instruction.address)});
  code_.effect(Inst::kIdMov, {at(kThread, offsetof(ThreadState, exit_pc)), x86::rax});
  set_pc(end);
  leave(machine::stop_at(exit.kind));
}

}  // namespace lanewise::jit
