// Scalars, and operations on the whole wave. Those go to the interpreter's handlers.

#include <algorithm>
#include <numeric>

#include "interpreter/handlers.h"
#include "jit/x86/trace_emitter.h"

namespace lanewise::jit {
namespace {

using interpreter::Location;
using ir::Op;
using ir::Type;
using Role = Schedule::Role;

u32 bytes_of(Type type) { return type == Type::b64 ? 8 : 4; }

Location location_of(const Mem& place) {
  const u32 base = place.baseId();
  return {base == kVgprs.id()  ? Location::vector_file
          : base == kWave.id() ? Location::scalar_file
                               : Location::temporary,
          static_cast<u32>(place.offsetLo32() / 4)};
}

}  // namespace

TraceEmitter::TraceEmitter(Code& code, Compiled& compiled, const Links& links, const Stubs& stubs)
    : code_(code),
      compiled_(compiled),
      trace_(compiled.trace),
      program_(trace_.program),
      links_(links),
      stubs_(stubs),
      schedule_(make_schedule(trace_, code.host)),
      lanes_(program_.lanes),
      width_(code.host.slice_lanes),
      values_(program_.nodes.size()),
      rows_(program_.nodes.size()),
      start_(code.label()),
      slices_(program_.nodes.size() * std::ranges::max(schedule_.steps, {}, &Schedule::Step::slices).slices),
      evaluated_(trace_.guards.program.nodes.size()),
      located_(trace_.guards.spans.size()) {
  if (!program_.functions.empty()) compiled.products = stage_products(program_);
  for (Id id = 0; id < program_.nodes.size(); ++id) {
    const ir::Node& node = program_[id];
    if (node.op == Op::word) words_[node.args[0]].push_back(id);
    if (node.op == Op::write_sgpr) changed_sgprs_.set(node.immediate);
    if (node.op == Op::write_sgpr_at) changed_sgprs_.set();
    if (const auto number = schedule_.nodes[id].vgpr) rows_[id][0] = vgpr(*number);
  }
}

Label TraceEmitter::emit() {
  if (trace_.may_improve) {  // whoever jumps here has the entry in rax
    code_.effect(Inst::kIdDec, {at(x86::rax, offsetof(Entry, countdown), 4)});
    code_.effect(Inst::kIdJs, {rarely([&] { code_.effect(Inst::kIdJmp, {Imm(stubs_.cold)}); })});
  }
  code_.bind(start_);
  failed_ = rarely([&] { jump_to(compiled_.otherwise); });
  faulted_ = rarely([&] {
    set_pc(trace_.end());
    leave(machine::Stop::faulted);
  });
  test_guards();
  prefetch_next_spans();
  count();
  if (trace_.is_observed) show_spans();
  for (time_ = 0; time_ < schedule_.steps.size(); ++time_) {
    if (time_ % 2 == 1) {
      emit_loop();
    } else {
      for (const Id id : schedule_.steps[time_].nodes) emit_once(id);
    }
  }
  emit_exit();
  for (; !rare_.empty(); rare_.pop_front()) {
    code_.bind(rare_.front().first);
    rare_.front().second();
  }
  return start_;
}

Reg TraceEmitter::read_sgpr(u32 number, bool changes) {
  const Mem place = at(kWave, 4 * number, 4);
  return changes ? code_.make(Inst::kIdMov, x86::eax, {place}) : code_.in_memory(x86::eax, place);
}

/// Of a span that all lanes share. Eight bytes are read at once, so that they are not torn.
Reg TraceEmitter::load_word(u32 number, u32 word) {
  const ir::Access& access = program_.accesses[number];
  const Mem place = at(locate(trace_.guards.span_of[number]).pointer, access.offset, std::min<u32>(access.bytes, 4));
  if (access.bytes != 8)
    return code_.make(access.bytes < 4 ? Inst::kIdMovzx : Inst::kIdMov, x86::eax, {place.cloneAdjusted(4 * word)});
  Reg& both = double_words_[number];
  if (!both.isValid()) both = code_.make(Inst::kIdMov, x86::rax, {sized(place, 8)});
  return scalars_.apply(word == 0 ? Op::low : Op::high, Type::b32, std::array{both});
}

/// What the scalar instructions cannot do is done in the first lane of a slice.
Reg TraceEmitter::scalar(const ir::Node& node, std::span<const Reg> args, Type argument_type) {
  if (node.op == Op::constant || node.op == Op::code_address) return code_.number(node.immediate, bytes_of(node.type));
  if (Scalars::handles(node.op)) return scalars_.apply(node.op, node.type, args);
  std::array<Slice, 3> slices;
  for (u32 i = 0; i < args.size(); ++i) slices[i] = splat(args[i], args[i].size() == 8 ? argument_type : Type::b32);
  const std::array all{&slices[0], &slices[1], &slices[2]};
  Slice result = vectors_.apply(node.op, argument_type, std::span(all).first(args.size()));
  if (node.type == Type::b1) return code_.update(Inst::kIdAnd, vectors_.bits_of(result.low), {Imm(1)});
  if (node.type == Type::b32) return code_.make(Inst::kIdVmovd, x86::eax, {sized(result.low, 16)});
  return code_.make(Inst::kIdVmovq, x86::rax, {sized(vectors_.wide(result)[0], 16)});
}

void TraceEmitter::emit_once(Id id) {
  const ir::Node& node = program_[id];
  if (schedule_.nodes[id].role == Role::whole) {
    if (node.op == Op::shuffle || node.op == Op::permute) return move_lanes(id);
    if (node.op != Op::word) compiled_.products.contains(id) ? call_product(id) : call_handler(id);
    return;
  }
  switch (node.op) {
    case Op::load: return;
    case Op::read_sgpr: values_[id] = read_sgpr(node.immediate, changed_sgprs_[node.immediate]); return;
    case Op::write_sgpr: {
      const Reg value = values_[node.args[0]];
      const auto bits = code_.known(value);
      return code_.effect(Inst::kIdMov,
                          {at(kWave, 4 * node.immediate, 4), bits ? Operand(Imm(i32(*bits))) : Operand(value)});
    }
    case Op::word: {
      const u32 access = program_[node.args[0]].immediate;
      const auto hoisted = hoisted_.find({access, node.immediate});
      values_[id] = hoisted != hoisted_.end() ? hoisted->second : load_word(access, node.immediate);
      return;
    }
    case Op::read_lane: {
      const Mem words = in_memory(node.args[0], true)[0];
      const Reg lane = scalars_.binary(Inst::kIdAnd, values_[node.args[1]], code_.number(lanes_ - 1, 4));
      const Reg place = scalars_.binary(Inst::kIdAdd, code_.make(Inst::kIdLea, x86::rax, {sized(words, 0)}),
                                        scalars_.widened(code_.update(Inst::kIdShl, lane, {Imm(2)})));
      const auto known = code_.known(values_[node.args[1]]);
      values_[id] = code_.make(Inst::kIdMov, x86::eax,
                               {known ? sized(words.cloneAdjusted(*known % lanes_ * 4), 4) : at(place, 0, 4)});
      return;
    }
    default: break;
  }
  std::array<Reg, 3> args;
  std::ranges::transform(node.arguments(), args.begin(), [&](Id arg) { return values_[arg]; });
  values_[id] =
      scalar(node, std::span(args).first(node.arity), node.arity ? ir::argument_type(program_, node) : Type::none);
}

/// A row that is free from the time after `last_use` on.
Mem TraceEmitter::new_row(u32 last_use) {
  auto found = std::ranges::find_if(temporaries_, [&](const auto& row) { return row.second < time_; });
  if (found == temporaries_.end()) found = temporaries_.emplace(found, code_.reserve(4 * lanes_), 0);
  found->second = last_use;
  return found->first;
}

Mem TraceEmitter::row(Id id, u32 half) {
  const ir::Node& node = program_[id];
  if (node.varying && node.op == Op::pack) return row(node.args[half], 0);
  if (node.varying && (node.op == Op::low || node.op == Op::high)) return row(node.args[0], node.op == Op::high);
  if (node.varying && node.op != Op::lane_id) return *rows_[id][half];
  const Mem made = new_row(time_);
  const Slice all = node.varying ? Slice{} : splat(values_[id], node.type);
  for (u32 lane = 0; lane < lanes_; lane += width_) {
    std::vector<u32> numbers(width_);
    std::iota(numbers.begin(), numbers.end(), lane);
    code_.effect(Inst::kIdVmovups, {sized(made.cloneAdjusted(4 * lane), 4 * width_), node.varying ? code_.table(numbers)
                                                                                     : half       ? all.high
                                                                                                  : all.low});
  }
  return made;
}

/// A mask for the whole wave.
Reg TraceEmitter::mask_bits(Id id) {
  const ir::Node& node = program_[id];
  if (node.op == Op::constant) return code_.number(node.immediate ? ~u64{0} : 0, 8);
  if (!node.varying) return code_.update(Inst::kIdNeg, sized(values_[id], 8), {});
  return sized(values_[node.op == Op::lanes ? node.args[0] : id], 8);
}

/// A value as a handler takes it.
std::array<Mem, 2> TraceEmitter::in_memory(Id id, bool as_rows) {
  const Type type = program_[id].type;
  if (as_rows && type != Type::b1) {
    const Mem low = row(id, 0);
    return {low, type == Type::b64 ? row(id, 1) : low};
  }
  const Reg value = type == Type::b1 ? mask_bits(id) : sized(values_[id], 8);
  const Mem place = code_.reserve(8);
  const auto bits = code_.known(value);
  code_.effect(Inst::kIdMov, {place, bits && i64(*bits) == i32(*bits) ? Operand(Imm(i32(*bits))) : Operand(value)});
  return {place, place.cloneAdjusted(4)};
}

void TraceEmitter::call(const void* function) {
  code_.effect(Inst::kIdVzeroupper, {});
  code_.effect(Inst::kIdMov, {x86::rax, Imm(function)});
  code_.effect(Inst::kIdCall, {x86::rax});
}

/// A shuffle, or a permutation that leaves its slice.
void TraceEmitter::move_lanes(Id id) {
  const ir::Node& node = program_[id];
  const auto slices_of = [&](const Mem& row) {
    std::vector<Reg> slices(lanes_ / width_);
    for (u32 i = 0; i < slices.size(); ++i)
      slices[i] = code_.in_memory(code_.vector, row.cloneAdjusted(4 * i * width_));
    return slices;
  };
  const auto table = [&] {
    const ir::LaneTable& lanes = program_.tables[node.immediate];
    return code_.constant(std::vector<u32>(lanes.begin(), lanes.begin() + lanes_));
  };
  const std::vector<Reg> values = slices_of(row(node.args[0], 0));
  const std::vector<Reg> sources = slices_of(node.op == Op::shuffle ? row(node.args[1], 0) : table());
  const Mem result = *(rows_[id][0] = new_row(std::max(time_, schedule_.nodes[id].last_use)));
  for (u32 i = 0; i < sources.size(); ++i)
    code_.effect(Inst::kIdVmovups,
                 {sized(result.cloneAdjusted(4 * i * width_), 4 * width_), vectors_.shuffle(values, sources[i])});
}

void TraceEmitter::leave_if_faulted() {
  code_.effect(Inst::kIdCmp, {at(kThread, offsetof(machine::ThreadState, mmu.faulted), 1), Imm(0)});
  code_.effect(Inst::kIdJne, {faulted_});
}

void TraceEmitter::call_product(Id id) {
  const auto& product = static_cast<const ir::MatrixProduct&>(*program_.functions[program_[id].immediate]);
  const ir::MatrixProduct::Stages& stages = compiled_.products.at(id);
  if (!stages.unpack_to[0] && !stages.unpack_to[1] && stages.chain.empty()) return;
  code_.release_registers();
  code_.effect(Inst::kIdMov, {x86::rdi, Imm(&product)});
  code_.effect(Inst::kIdLea, {x86::rsi, at(kWave, offsetof(machine::Wave, registers), 0)});
  code_.effect(Inst::kIdMov, {x86::rdx, Imm(&stages)});
  code_.effect(Inst::kIdLea, {x86::rcx, at(kContext, offsetof(Context, staging), 0)});
  code_.effect(Inst::kIdMov, {x86::rax, Imm(reinterpret_cast<const void*>(product.runner()))});
  code_.effect(Inst::kIdCall, {x86::rax});
}

/// The locations are as interpreter/handlers.h has them.
void TraceEmitter::call_handler(Id id) {
  const ir::Node& node = program_[id];
  const bool is_access = ir::is_memory(node.op);
  interpreter::MicroOp& op = compiled_.calls.emplace_back(interpreter::micro_op(program_, id, trace_.instructions));
  op.handler = interpreter::handler_of(program_, node);
  u32 count = 0;
  const auto pass = [&](std::span<const Mem> places) {
    for (const Mem& place : places) op.at.at(count++) = location_of(place);
  };
  const auto result = [&] {
    std::array<Mem, 2> places{code_.reserve(8)};
    places[1] = places[0].cloneAdjusted(4);
    if (node.type != Type::none && !node.varying)
      values_[id] = code_.in_memory(sized(x86::rax, bytes_of(node.type)), places[0]);
    for (u32 half = 0; node.type != Type::none && node.varying && half < bytes_of(node.type) / 4; ++half)
      rows_[id][half] = places[half] = new_row(std::max(time_, schedule_.nodes[id].last_use));
    pass(places);
  };

  if (!is_access) result();
  for (u32 i = 0; i < node.arity; ++i) {
    const std::array<Mem, 2> places = in_memory(node.args[i], interpreter::takes_rows(node, i));
    pass(std::span(places).first(node.op == Op::store && i >= 2 ? 1 : 2));
  }
  if (node.op == Op::atomic) result();
  if (node.op == Op::load) {
    const ir::Access& access = program_.access(node);
    std::array<std::optional<Mem>, 4> places{access.scalar ? std::optional(code_.reserve(4 * access.words()))
                                                           : std::nullopt};
    for (const Id user : words_[id]) {
      const ir::Node& word = program_[user];
      if (access.scalar) {
        values_[user] = code_.in_memory(x86::eax, places[0]->cloneAdjusted(4 * word.immediate));
        continue;
      }
      if (!rows_[user][0]) rows_[user][0] = new_row(schedule_.nodes[user].last_use);
      places[word.immediate] = rows_[user][0];
    }
    for (u32 w = 0; w < (access.scalar ? 1 : access.words()); ++w)
      pass(std::array{places[w] ? *places[w] : new_row(time_)});
  }

  // Such an access's mask is often empty.
  const bool may_skip = is_access && program_[node.args[1]].op != Op::constant;
  const Label done = code_.label();
  code_.release_registers();
  if (may_skip) {
    const Location mask = op.at[2];
    code_.effect(Inst::kIdCmp, {at(kContext, 4 * mask.word, lanes_ / 8), Imm(0)});
    code_.effect(Inst::kIdJe, {done});
  }
  if (node.op == Op::clock)
    code_.effect(Inst::kIdMov, {at(kThread, offsetof(machine::ThreadState, executed)), kExecuted});
  if (!is_access) {
    code_.effect(Inst::kIdMov, {x86::rax, Imm(&program_)});
    code_.effect(Inst::kIdMov, {at(kContext, offsetof(Context, frame.program)), x86::rax});
  }
  const auto call_with_op = [&](interpreter::MicroOp::Handler handler) {
    code_.effect(Inst::kIdMov, {x86::rdi, Imm(&op)});
    code_.effect(Inst::kIdLea, {x86::rsi, at(kContext, offsetof(Context, frame), 0)});
    call(reinterpret_cast<const void*>(handler));
  };
  if (is_access && trace_.is_observed) {
    call_with_op(interpreter::showing_handler());
    leave_if_faulted();
  }
  call_with_op(op.handler);
  if (is_access && (op.access->space != ir::Space::lds || node.op == Op::atomic)) leave_if_faulted();
  code_.bind(done);
}

}  // namespace lanewise::jit
