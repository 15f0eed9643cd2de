// The side of linear forms that looks at the recorded wave.

#include <algorithm>
#include <cstring>

#include "ir/primitives.h"
#include "jit/linear.h"

namespace lanewise::jit {
namespace {

using ir::Id;
using ir::Node;
using ir::Op;
using ir::Type;

bool orders_later_loads(const ir::Program& program, const Node& node) {
  if (!ir::is_memory(node.op)) return node.op == Op::fence;
  const ir::Access& access = program.access(node);
  return access.has_wide_address() && (node.op != Op::load || access.acquires());
}

}  // namespace

void LinearForms::take_new_nodes() {
  while (forms_.size() < program_.nodes.size()) {
    const Node& node = program_[forms_.size()];
    changed_memory_ |= orders_later_loads(program_, node);
    changed_sgprs_ |= node.op == Op::write_sgpr_at;
    if (node.op == Op::write_vgpr_at) changed_vgprs_.set();
    if (node.op == Op::wave_call) {
      for (const ir::RegisterRange range : program_.functions[node.immediate]->writes) {
        for (u32 i = 0; i < range.count; ++i) changed_vgprs_.set(range.first + i);
      }
    }
    forms_.push_back({.is_stale = (node.op == Op::read_sgpr && changed_sgprs_) ||
                                  (node.op == Op::read_vgpr_all && changed_vgprs_[node.immediate]) ||
                                  (node.op == Op::load && changed_memory_)});
  }
}

/// A step that has differed from wave to wave is left open, and a register that once had no shape is not tried again.
Linear LinearForms::read_register(const Node& read) {
  const u32* row = recording_.wave.registers.row(read.immediate);
  Shape shape;
  for (u32 lane = 1; lane < program_.lanes; ++lane) {
    const u32 lowest = lane & -lane;
    if (lane == lowest) shape.emplace_back(row[lane] - row[0]);
    if (row[lane] - row[lane - lowest] != row[lowest] - row[0]) {
      missed_ = true;
      recording_.seen[read.immediate].clear();
      return {};
    }
  }
  Shape& seen = recording_.seen.try_emplace(read.immediate, shape).first->second;
  if (seen.empty() && recording_.speculation == Speculation::addresses) return {};
  if (seen.empty()) seen = shape;
  for (u32 k = 0; k < shape.size(); ++k) {
    if (seen[k] != shape[k]) seen[k].reset();
  }
  shapes_[read.immediate] = seen;

  const Value all = builder_.vgpr_all(read.immediate);
  const auto in_lane = [&](u32 lane) { return builder_.read_lane(all, builder_.b32(lane)); };
  Linear x{in_lane(0), {}, builder_.make(Op::has_shape, Type::b1, {}, read.immediate)};
  if (std::ranges::all_of(seen, [](std::optional<u32> step) { return step == 0; })) return x;
  for (u32 k = 0; k < seen.size(); ++k) x.steps.push_back(seen[k] ? builder_.b32(*seen[k]) : in_lane(1 << k) - x.base);
  return x;
}

/// Guards may do a load early, if all lanes load the same and nothing before it in the trace has stored.
Linear LinearForms::hoisted_word(const Node& word) {
  const Id id = word.args[0];
  const Node& load = program_[id];
  const Linear& address = (*this)[id];
  const ir::Access& access = program_.access(load);
  if (!address || !address.steps.empty() || access.space != ir::Space::global || forms_[id].is_stale) return {};
  if (recording_.block) {  // there a masked access has no span
    const Linear& mask = (*this)[load.args[1]];
    if (access.rare || !holds(mask) || !observed(mask.base)) return {};
  }
  const auto bytes = locate(id);
  if (!bytes) return {};
  hoisted_[load.immediate] = *bytes;
  const Value hoisted = builder_.make(Op::hoisted_load, Type::none, {}, load.immediate);
  builder_.program().accesses.resize(program_.accesses.size());
  builder_.program().accesses[load.immediate] = access;
  return {builder_.make(Op::word, Type::b32, {hoisted}, word.immediate), {}, address.holds};
}

u64 LinearForms::observed(Value value) {
  const ir::Program& program = builder_.program();
  const ir::Registers& registers = recording_.wave.registers;
  const auto compute = [&](const Node& node) -> u64 {
    const auto arg = [&](u32 i) { return i < node.arity ? observed_[node.args[i]] : 0; };
    switch (node.op) {
      case Op::constant:
      case Op::code_address: return node.immediate;
      case Op::read_sgpr: return registers.scalar[node.immediate];
      case Op::read_lane: return registers.row(program[node.args[0]].immediate)[arg(1)];
      case Op::has_shape: return true;
      case Op::word: {
        const u32 access = program[node.args[0]].immediate;
        u32 word = 0;
        std::memcpy(&word, hoisted_.at(access) + 4 * node.immediate, std::min<u32>(program.accesses[access].bytes, 4));
        return word;
      }
      default:
        return ir::is_pure(node.op) ? ir::evaluate(node.op, ir::argument_type(program, node), arg(0), arg(1), arg(2))
                                    : 0;
    }
  };
  while (observed_.size() <= value.id) observed_.push_back(compute(program[observed_.size()]));
  return observed_[value.id];
}

bool LinearForms::holds(const Linear& x) {
  const bool holds = x && observed(x.holds);
  missed_ |= x && !holds;
  return holds;
}

/// The host's address of an access's lowest byte, which is null in LDS and scratch. None if it is not in bounds.
std::optional<const std::byte*> LinearForms::locate(Id id) {
  const Linear& form = (*this)[id];
  if (!holds(form)) return {};
  const Extent reach = extent(form);
  if (!observed(reach.holds)) return {};
  const ir::Access& access = program_.access(program_[id]);
  const machine::Wave& wave = recording_.wave;
  const u64 address = observed(form.base) + access.offset + reach.below;
  const u64 bytes = observed(reach.above) - reach.below + access.bytes;
  if (access.has_wide_address()) {
    // An observer has to be told which lanes own such bytes.
    if (recording_.block && wave.is_in_scratch(address)) return {};
    const bool writes = program_[id].op != Op::load;
    const u32 index = machine::Mmu::tlb_index(access, writes, 0);
    if (const std::byte* host = recording_.mmu.locate(wave, access, index, address, bytes, writes)) return host;
  } else if (access.space == ir::Space::lds
                 ? static_cast<u32>(address) + bytes <= wave.lds_bytes
                 : static_cast<u32>(address) + bytes <= wave.scratch_bytes && address % 4 == 0) {
    return nullptr;
  }
  missed_ = true;
  return {};
}

bool LinearForms::is_in_bounds(Id access) { return is_hoisted(access) || locate(access).has_value(); }

void LinearForms::finish(Guards& guards) {
  guards.holds = required_.id;
  guards.shapes = std::move(shapes_);
  guards.program = std::move(builder_.program());
}

}  // namespace lanewise::jit
