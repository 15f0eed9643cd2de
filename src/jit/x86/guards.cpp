// The tests before a trace, and the spans of memory that they find for it.

#include <set>

#include "ir/primitives.h"
#include "jit/shown.h"
#include "jit/x86/trace_emitter.h"

namespace lanewise::jit {
namespace {

using ir::Op;
using machine::Mmu;
using machine::TlbEntry;
using machine::Wave;

/// Moves a TLB entry to the span that it has missed, if one can hold it.
bool refill(Context* context, const ir::Access* access, u32 index, bool writes) {
  return context->frame.thread->mmu.locate(*context->frame.wave, *access, index, context->address, context->bytes,
                                           writes);
}

bool show(Context* context, const Compiled* compiled, const u64* values) {
  return context->frame.observer->on_linear_accesses(compiled->shown, values);
}

}  // namespace

void TraceEmitter::test_guards() {
  require(trace_.guards.holds);
  for (u32 span = 0; span < located_.size(); ++span) locate(span);
}

void TraceEmitter::show_spans() {
  compiled_.shown = linear_accesses(trace_);
  if (compiled_.shown.empty()) return;
  const std::vector<u32> places = value_places(trace_.guards);
  const Mem values = sized(code_.reserve(std::bit_ceil(8 * places.back())), 8);
  for (u32 span = 0; span < located_.size(); ++span) {
    const Located& located = locate(span);
    u32 place = places[span];
    const auto put = [&](const Reg& value) { code_.effect(Inst::kIdMov, {values.cloneAdjusted(8 * place++), value}); };
    put(located.origin);
    const auto steps = trace_.guards.known_steps(trace_.guards.spans[span]);
    for (u32 k = 0; k < steps.size(); ++k) {
      if (!steps[k]) put(located.open_steps[k]);
    }
  }
  code_.release_registers();
  code_.effect(Inst::kIdMov, {x86::rdi, kContext});
  code_.effect(Inst::kIdMov, {x86::rsi, Imm(&compiled_)});
  code_.effect(Inst::kIdLea, {x86::rdx, sized(values, 0)});
  call(reinterpret_cast<const void*>(show));
  code_.effect(Inst::kIdTest, {x86::al, x86::al});
  code_.effect(Inst::kIdJz, {faulted_});
}

void TraceEmitter::require(Id condition) {
  const ir::Program& program = trace_.guards.program;
  std::vector<Id> pending{condition};
  std::set<Id> parts;  // in the order of the program
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (parts.insert(id).second && program[id].op == Op::bit_and)
      pending.insert(pending.end(), {program[id].args[0], program[id].args[1]});
  }
  std::map<Id, Id> bounds;  // of the tests that a value is above a constant, the hardest
  const auto bound = [&](Id test) { return static_cast<i32>(program[program[test].args[0]].immediate); };
  std::erase_if(parts, [&](Id id) {
    const ir::Node& node = program[id];
    if (node.op == Op::bit_and || node.op == Op::constant) return true;
    if (node.op != Op::less_signed || program[node.args[0]].op != Op::constant ||
        program[node.args[0]].type != ir::Type::b32)
      return false;
    Id& hardest = bounds.try_emplace(node.args[1], id).first->second;
    if (bound(id) > bound(hardest)) hardest = id;
    return true;
  });
  for (const auto [value, test] : bounds) parts.insert(test);
  for (const Id id : parts) {
    program[id].op == Op::has_shape ? require_shape(program[id].immediate)
                                    : scalars_.jump_if(evaluate(id), false, failed_);
  }
}

void TraceEmitter::require_shape(u32 number) {
  const Shape& shape = trace_.guards.shapes.at(number);
  const auto lane = [&](u32 i) { return code_.in_memory(code_.vector, vgpr(number).cloneAdjusted(4 * i), 4); };
  const auto add = [&](const Reg& a, const Reg& b) { return vectors_.commutative(Inst::kIdVpaddd, a, b); };
  const Reg base = lane(0);
  const auto open_step = [&](u32 k) { return vectors_.binary(Inst::kIdVpsubd, lane(1 << k), base); };

  std::vector<Reg> expected{base};  // in each slice
  std::vector<u32> fixed(width_), has_bit(width_);
  const u32 bits = std::countr_zero(width_);
  for (u32 k = 0; k < bits; ++k) {
    for (u32 i = 0; i < width_; ++i) {
      has_bit[i] = -(i >> k & 1);
      fixed[i] += has_bit[i] & shape[k].value_or(0);
    }
    if (!shape[k]) expected[0] = add(expected[0], vectors_.binary(Inst::kIdVpand, open_step(k), code_.table(has_bit)));
  }
  if (fixed != std::vector<u32>(width_)) expected[0] = add(expected[0], code_.table(fixed));
  Reg wrong;
  for (u32 i = 0; i < lanes_ / width_; ++i) {
    if (i != 0) {
      const u32 k = bits + std::countr_zero(i);
      const Reg rest = expected[i & (i - 1)];
      expected.push_back(shape[k] == 0 ? rest : add(rest, shape[k] ? code_.splat(*shape[k]) : open_step(k)));
    }
    const Reg row = code_.in_memory(code_.vector, vgpr(number).cloneAdjusted(4 * i * width_));
    if (i != 0 && code_.host.has_avx512()) {
      constexpr u32 kOrOfDifference = 0xf6;
      wrong = code_.update(Inst::kIdVpternlogd, wrong, {expected[i], row, Imm(kOrOfDifference)}, Code::kFolds32);
    } else {
      const Reg difference = vectors_.binary(Inst::kIdVpxor, expected[i], row);
      wrong = i == 0 ? difference : vectors_.binary(Inst::kIdVpor, wrong, difference);
    }
  }
  if (code_.host.has_avx512()) wrong = code_.make(Inst::kIdVptestmd, x86::k1, {wrong, wrong});
  code_.effect(code_.host.has_avx512() ? Inst::kIdKortestw : Inst::kIdVptest, {wrong, wrong});
  code_.effect(Inst::kIdJnz, {failed_});
}

Reg TraceEmitter::evaluate(Id id) {
  Reg& value = evaluated_[id];
  if (value.isValid()) return value;
  const ir::Program& program = trace_.guards.program;
  const ir::Node& node = program[id];
  if (node.op == Op::read_sgpr) return value = read_sgpr(node.immediate, changed_sgprs_[node.immediate]);
  if (node.op == Op::read_lane) {
    const Mem place = vgpr(program[node.args[0]].immediate).cloneAdjusted(4 * program[node.args[1]].immediate);
    return value = code_.make(Inst::kIdMov, x86::eax, {sized(place, 4)});
  }
  if (node.op == Op::word) {
    // The trace must see the word that was tested, though another thread may have changed it since.
    const u32 number = program[node.args[0]].immediate;
    return value = hoisted_[{number, node.immediate}] = load_word(number, node.immediate);
  }
  std::array<Reg, 3> args;
  std::ranges::transform(node.arguments(), args.begin(), [&](Id arg) { return evaluate(arg); });
  return value = scalar(node, std::span(args).first(node.arity),
                        node.arity ? ir::argument_type(program, node) : ir::Type::none);
}

TraceEmitter::Located& TraceEmitter::locate(u32 number) {
  if (located_[number]) return *located_[number];
  const Span& span = trace_.guards.spans[number];
  const ir::Space space = program_.accesses[span.access].space;
  Located located{.steps = trace_.guards.known_steps(span)};
  for (u32 k = 0; k < span.steps.size(); ++k) {
    const Reg step = evaluate(span.steps[k]);
    located.open_steps.push_back(step.size() == 8 ? step : scalars_.widened(step));
  }
  const auto wide = [&](const Reg& value) { return value.size() == 8 ? value : scalars_.widened(value); };
  const i64 lowest = span.begin + span.below;
  const Reg address = wide(scalars_.plus(evaluate(span.address), lowest)), above = wide(evaluate(span.above));
  located.origin = address;
  const auto fixed = code_.known(above);
  const Reg bytes = fixed ? code_.number(*fixed + span.end - lowest, 8) : scalars_.plus(above, span.end - lowest);

  if (space == ir::Space::global || space == ir::Space::flat) {
    located.tlb_index = choose_tlb_entry(span);
    located.pointer = scalars_.plus(locate_in_tlb(span, located.tlb_index, address, bytes), -lowest);
    return located_[number].emplace(std::move(located));
  }
  const bool is_lds = space == ir::Space::lds;
  const Reg size =
      code_.in_memory(x86::eax, at(kWave, is_lds ? offsetof(Wave, lds_bytes) : offsetof(Wave, scratch_bytes)));
  scalars_.compare(scalars_.apply(Op::add, ir::Type::b64, std::array{address, bytes}), sized(size, 8));
  code_.effect(Inst::kIdJa, {failed_});
  Reg offset = scalars_.plus(address, -lowest);
  if (!is_lds) {
    offset = code_.update(Inst::kIdShl, offset, {Imm(std::countr_zero(lanes_))});
    for (u32 k = 0; k < located.steps.size(); ++k) located.steps[k] = 4 << k;
  }
  located.pointer =
      code_.update(Inst::kIdAdd, offset, {at(kWave, is_lds ? offsetof(Wave, lds) : offsetof(Wave, scratch))});
  return located_[number].emplace(std::move(located));
}

Reg TraceEmitter::stepped(const Located& located, const Reg& pointer, u32 bit) {
  if (located.steps[bit]) return scalars_.plus(pointer, *located.steps[bit]);
  return scalars_.binary(Inst::kIdAdd, pointer, located.open_steps[bit]);
}

/// After a miss the guards start again. So that they get further, no two of a trace's spans share an entry.
u32 TraceEmitter::choose_tlb_entry(const Span& span) {
  ir::Access unshared = program_.accesses[span.access];
  unshared.group = 0;
  u32 hash = links_.entry.pc / 4 + span.access, index = 0;
  do index = Mmu::tlb_index(unshared, span.writes, hash++);
  while (tlb_entries_[index]);
  tlb_entries_.set(index);
  return index;
}

Reg TraceEmitter::locate_in_tlb(const Span& span, u32 index, const Reg& address, const Reg& bytes) {
  const auto fixed = code_.known(bytes);
  const Label missed = rarely([=, this, &span] {
    if (fixed) {
      code_.effect(Inst::kIdMov, {x86::rax, Imm(*fixed)});
      code_.effect(Inst::kIdMov, {at(kContext, offsetof(Context, bytes)), x86::rax});
    }
    code_.effect(Inst::kIdMov, {x86::rdi, kContext});
    code_.effect(Inst::kIdMov, {x86::rsi, Imm(&program_.accesses[span.access])});
    code_.effect(Inst::kIdMov, {x86::edx, Imm(index)});
    code_.effect(Inst::kIdMov, {x86::ecx, Imm(int{span.writes})});
    call(reinterpret_cast<const void*>(refill));
    code_.effect(Inst::kIdTest, {x86::al, x86::al});
    code_.effect(Inst::kIdJnz, {start_});
    code_.effect(Inst::kIdJmp, {failed_});
  });
  code_.effect(Inst::kIdMov, {at(kContext, offsetof(Context, address)), address});
  if (!fixed) code_.effect(Inst::kIdMov, {at(kContext, offsetof(Context, bytes)), bytes});
  const Reg offset = code_.update(Inst::kIdSub, address, {in_tlb_entry(index, offsetof(TlbEntry, address))});
  code_.effect(Inst::kIdJs, {missed});
  code_.effect(Inst::kIdCmp, {scalars_.apply(Op::add, ir::Type::b64, std::array{offset, bytes}),
                              in_tlb_entry(index, offsetof(TlbEntry, size))});
  code_.effect(Inst::kIdJa, {missed});
  return code_.update(Inst::kIdAdd, offset, {in_tlb_entry(index, offsetof(TlbEntry, host))});
}

}  // namespace lanewise::jit
