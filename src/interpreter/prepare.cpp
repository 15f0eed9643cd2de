// From a program to micro-operations. Values first get a slot each; slots are then mapped to places.

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "interpreter/handlers.h"
#include "ir/primitives.h"

namespace lanewise::interpreter {
namespace {

using ir::Id;
using ir::Op;
using ir::Type;

class Preparer {
 public:
  Preparer(Routine& routine, Instructions instructions, bool observable)
      : routine_(routine),
        program_(routine.program),
        instructions_(instructions),
        observable_(observable),
        values_(program_.nodes.size()) {
    zero_ = constant_row(0);
  }

  void run() {
    for (Id id = 0; id < program_.nodes.size(); ++id) {
      id_ = id;
      values_[id] = lower(program_[id]);
    }
    const Pair exit = program_.exit.value == ir::kNone ? Pair{zero_, zero_} : values_[program_.exit.value];
    for (const Ref ref : exit) slots_[ref.slot].last_use = drafts_.size();
    use_registers_in_place();
    place();
    routine_.exit_value = {location(exit[0]), location(exit[1])};
    if (!observable_) return;
    for (const Pair& value : values_) routine_.values.push_back({location(value[0]), location(value[1])});
  }

 private:
  struct Ref {
    u32 slot = 0, word = 0;
  };
  using Pair = std::array<Ref, 2>;

  struct Slot {
    std::optional<Location> place;
    u32 first_use = ~0u, last_use = 0;
    bool temporary = false;
  };

  /// What matters of a draft to the sharing of places.
  enum class Role : u8 {
    other,
    read,       // copies the register at[1] to at[0]
    write,      // copies at[1] to the register at[0]
    blend,      // writes some lanes of the register at[0]
    lane_wise,  // its results may take the place of its arguments
    fill,       // its results are rows, but need places of their own
    indirect,   // may read or write any register
    dropped,
  };

  struct Draft {
    MicroOp::Handler handler;
    Id node;
    std::vector<Ref> at;
    Role role;
  };

  Ref slot(std::optional<Location> place = {}) {
    slots_.push_back({place});
    return {static_cast<u32>(slots_.size() - 1)};
  }

  Ref new_row(const u32* words) {
    routine_.constants.insert(routine_.constants.end(), words, words + program_.lanes);
    return slot(Location{Location::constant, static_cast<u32>(routine_.constants.size() - program_.lanes)});
  }

  /// Constants fill a row, and so serve as scalars and as vectors.
  Ref constant_row(u32 value) {
    if (const auto known = constants_.find(value); known != constants_.end()) return known->second;
    std::array<u32, ir::kMaxLanes> words;
    words.fill(value);
    return constants_[value] = new_row(words.data());
  }

  Ref register_slot(bool vector, u32 number) {
    return slot(vector ? Location{Location::vector_file, number * program_.lanes}
                       : Location{Location::scalar_file, number});
  }

  void emit(MicroOp::Handler handler, std::vector<Ref> at, Role role) {
    for (const Ref ref : at) {
      Slot& slot = slots_[ref.slot];
      slot.last_use = drafts_.size();
      slot.first_use = std::min(slot.first_use, slot.last_use);
    }
    drafts_.push_back({handler, id_, std::move(at), role});
  }

  Pair result(Type type) {
    const bool two = type == Type::b64 || (type == Type::b1 && (program_.lanes > 32 || !program_[id_].varying));
    return {slot(), two ? slot() : zero_};
  }

  /// A value with a row for each of its words, unless it is a mask.
  Pair as_rows(Id id) {
    Pair value = values_[id];
    if (program_[id].varying || program_[id].type == Type::b1) return value;
    for (Ref& word : value) word = as_row(word);
    return value;
  }

  Ref as_row(Ref word) {
    const std::optional<Location> place = slots_[word.slot].place;
    if (place && place->area == Location::constant) return word;
    const auto [row, is_new] = broadcasts_.try_emplace({word.slot, word.word});
    if (!is_new) return row->second;
    row->second = slot();
    emit(broadcast_handler(), {row->second, word}, Role::fill);
    return row->second;
  }

  Pair lower(const ir::Node& node) {
    const auto arg = [&](int i) { return values_[node.args[i]]; };
    switch (node.op) {
      case Op::constant:
      case Op::code_address: {
        const u64 bits = node.type == Type::b1 ? 0 - node.immediate : node.immediate;
        return {constant_row(bits), constant_row(bits >> 32)};
      }
      case Op::lane_id: {
        std::array<u32, ir::kMaxLanes> ids;
        std::iota(ids.begin(), ids.end(), 0);
        return {new_row(ids.data()), zero_};
      }
      case Op::low: return {arg(0)[0], zero_};
      case Op::high: return {arg(0)[1], zero_};
      case Op::pack:
        return node.varying ? Pair{as_rows(node.args[0])[0], as_rows(node.args[1])[0]} : Pair{arg(0)[0], arg(1)[0]};
      case Op::ballot:
      case Op::lanes: return {arg(0)[0], program_.lanes > 32 ? arg(0)[1] : zero_};
      case Op::word: return {words_[node.args[0]][node.immediate], zero_};
      case Op::read_sgpr:
      case Op::read_vgpr:
      case Op::read_vgpr_all: {
        const Ref copy = slot();
        emit(copy_handler(node.varying), {copy, register_slot(node.varying, node.immediate)}, Role::read);
        return {copy, zero_};
      }
      case Op::write_sgpr:
        emit(copy_handler(false), {register_slot(false, node.immediate), arg(0)[0]}, Role::write);
        return {};
      case Op::write_vgpr: {
        const ir::Node& mask = program_[node.args[1]];
        const Ref target = register_slot(true, node.immediate), value = as_rows(node.args[0])[0];
        if (node.clobbers_inactive || (mask.op == Op::constant && mask.immediate != 0)) {
          emit(copy_handler(true), {target, value}, Role::write);
        } else {
          emit(handler_of(program_, node), {target, value, arg(1)[0], arg(1)[1]}, Role::blend);
        }
        return {};
      }
      case Op::load:
      case Op::store:
      case Op::atomic: return lower_memory(node);
      default: return lower_general(node);
    }
  }

  Pair lower_general(const ir::Node& node) {
    const Pair out = result(node.type);
    std::vector<Ref> at{out[0], out[1]};
    for (u32 i = 0; i < node.arity; ++i) {
      const Pair value = takes_rows(node, i) ? as_rows(node.args[i]) : values_[node.args[i]];
      at.insert(at.end(), value.begin(), value.end());
    }
    const Role impure = ir::is_indirect(node.op) ? Role::indirect : Role::other;
    emit(handler_of(program_, node), at, ir::is_pure(node.op) ? Role::lane_wise : impure);
    return out;
  }

  Pair lower_memory(const ir::Node& node) {
    const ir::Access& access = program_.access(node);
    const auto operand = [&](u32 i) { return access.scalar ? values_[node.args[i]] : as_rows(node.args[i]); };
    std::vector<Ref> at{operand(0)[0], operand(0)[1], operand(1)[0], operand(1)[1]};
    for (u32 i = 2; i < node.arity; ++i) {
      at.push_back(operand(i)[0]);
      if (node.op == Op::atomic) at.push_back(operand(i)[1]);
    }
    Pair out{};
    if (node.op == Op::atomic) {
      out = result(node.type);
      at.insert(at.end(), out.begin(), out.end());
    } else if (node.op == Op::load) {
      for (u32 w = 0; w < access.words(); ++w) {
        if (w == 0 || !access.scalar) at.push_back(slot());
        words_[id_].push_back({at.back().slot, access.scalar ? w : 0});
      }
    }
    emit(handler_of(program_, node), at, node.op == Op::load && !access.scalar ? Role::fill : Role::other);
    return out;
  }

  /// Whether the register that draft `copy` reads or writes stays the same for as long as `value` is used.
  bool stays(u32 copy, Location reg, const Slot& value) const {
    for (u32 i = copy + 1; i < std::min<u32>(value.last_use + 1, drafts_.size()); ++i) {
      const Draft& draft = drafts_[i];
      if (draft.role == Role::indirect) return false;
      const bool writes = draft.role == Role::write || draft.role == Role::blend;
      if (writes && i < value.last_use && location(draft.at[0]) == reg) return false;
    }
    return true;
  }

  /// Drops copies: a register is read where it is, and a result is made where it is to go.
  void use_registers_in_place() {
    std::map<Location, u32> needed_until;  // the last draft that needs what a register holds
    u32 first_direct = 0;                  // no draft from this one on was indirect
    for (u32 i = 0; i < drafts_.size(); ++i) {
      Draft& draft = drafts_[i];
      if (draft.role == Role::indirect) first_direct = i + 1;
      if (draft.role != Role::read && draft.role != Role::write && draft.role != Role::blend) continue;
      const bool reads = draft.role == Role::read;
      const Location reg = location(draft.at[reads ? 1 : 0]);
      Slot& value = slots_[draft.at[reads ? 0 : 1].slot];
      u32& needed = needed_until[reg];
      const auto made_in_time = [&] {
        const Role maker = drafts_[value.first_use].role;
        // A fault is reported with EXEC as it was, so nothing is written before its own instruction.
        return value.first_use >= first_direct && instruction(value.first_use) == instruction(i) &&
               (maker == Role::lane_wise ? value.first_use >= needed : maker == Role::fill && value.first_use > needed);
      };
      const bool wanted = reads || (draft.role == Role::write && !observable_ && !value.place && made_in_time());
      const bool in_place = wanted && stays(i, reg, value);
      needed = std::max({needed, i, in_place ? value.last_use : 0});
      if (!in_place) continue;
      value.place = reg;
      draft.role = Role::dropped;
    }
  }

  u32 instruction(u32 draft) const { return program_[drafts_[draft].node].instruction; }

  void place() {
    std::vector<u32> free;
    for (u32 i = 0; i < drafts_.size(); ++i) {
      const Draft& draft = drafts_[i];
      if (draft.role == Role::dropped) continue;
      MicroOp micro = micro_op(program_, draft.node, instructions_);
      micro.handler = draft.handler;
      if (draft.handler == broadcast_handler()) micro.access = nullptr;
      for (u32 k = 0; k < draft.at.size(); ++k) {
        Slot& slot = slots_[draft.at[k].slot];
        if (!slot.place) {
          if (free.empty())
            free.push_back(std::exchange(routine_.temporary_words, routine_.temporary_words + program_.lanes));
          slot.place = Location{Location::temporary, free.back()};
          slot.temporary = true;
          free.pop_back();
        }
        micro.at[k] = location(draft.at[k]);
      }
      for (const Ref ref : draft.at) {
        Slot& slot = slots_[ref.slot];
        if (!observable_ && slot.last_use == i && std::exchange(slot.temporary, false))
          free.push_back(slot.place->word);
      }
      routine_.ops.push_back(micro);
    }
  }

  Location location(Ref ref) const {
    const Location place = *slots_[ref.slot].place;
    return {place.area, place.word + ref.word};
  }

  Routine& routine_;
  const ir::Program& program_;
  Instructions instructions_;
  bool observable_;
  Id id_ = 0;  // the node at hand
  Ref zero_;
  std::vector<Pair> values_;
  std::map<Id, std::vector<Ref>> words_;
  std::map<u32, Ref> constants_;
  std::map<std::pair<u32, u32>, Ref> broadcasts_;
  std::vector<Slot> slots_;
  std::vector<Draft> drafts_;
};

}  // namespace

MicroOp micro_op(const ir::Program& program, Id id, Instructions instructions) {
  const ir::Node& node = program[id];
  MicroOp op{.node = id, .later = static_cast<u16>(instructions.size() - 1 - node.instruction)};
  if (!ir::is_memory(node.op)) return op;
  op.kind = node.op;
  op.access = &program.access(node);
  op.pc = instructions[node.instruction]->instruction.address;
  op.tlb_index = machine::Mmu::tlb_index(*op.access, node.op != Op::load, op.pc / 4);
  return op;
}

Routine prepare(ir::Program program, Instructions instructions, bool observable) {
  Routine routine{
      .program = std::move(program), .first = instructions[0], .poll_cost = machine::poll_cost(instructions)};
  for (const machine::Translation* translation : instructions) {
    routine.pcs.push_back(translation->instruction.address);
    if (translation->program.approximate) routine.approximations.push_back(translation->approximation);
  }
  routine.pcs.push_back(instructions.back()->instruction.next());
  Preparer(routine, instructions, observable).run();
  return routine;
}

}  // namespace lanewise::interpreter
