#include "ir/live.h"

#include <algorithm>

namespace lanewise::ir {
namespace {

bool is_read_of(const Program& program, Id id, u32 number) {
  return program[id].op == Op::read_sgpr && program[id].immediate == number;
}

/// Whether a scalar is EXEC as the instruction found it: all of it, or the word `number` of it.
bool is_old_exec(const Program& program, Id id, u32 number) {
  const Node& node = program[id];
  if (node.op != Op::pack) return is_read_of(program, id, number);
  return is_read_of(program, node.args[0], sreg::exec) && is_read_of(program, node.args[1], sreg::exec + 1);
}

/// Whether a value written to word `number` of EXEC is the old EXEC, joined to others by `op` alone.
bool joins_old_exec(const Program& program, Id id, u32 number, Op op) {
  if (is_old_exec(program, id, number)) return true;
  const Node& node = program[id];
  const Op half = number == sreg::exec ? Op::low : Op::high;
  if (node.op != op && node.op != half && node.op != Op::ballot && node.op != Op::lanes) return false;
  return std::ranges::any_of(node.arguments(), [&](Id arg) { return joins_old_exec(program, arg, number, op); });
}

}  // namespace

bool is_exec(const Program& instruction, Id mask) {
  return instruction[mask].op == Op::lanes && is_old_exec(instruction, instruction[mask].args[0], sreg::exec);
}

Live& Live::operator|=(const Live& other) {
  scalar |= other.scalar;
  active |= other.active;
  inactive |= other.inactive;
  return *this;
}

void Live::undo_exec_change(const Program& instruction) {
  for (const Node& node : instruction.nodes) {
    const bool indexed = node.op == Op::write_sgpr_at;
    const bool named = node.op == Op::write_sgpr && node.immediate - sreg::exec < instruction.lanes / 32;
    if (!indexed && !named) continue;
    const VgprSet either = active | inactive;
    if (indexed || !joins_old_exec(instruction, node.args[0], node.immediate, Op::bit_or)) active = either;
    if (indexed || !joins_old_exec(instruction, node.args[0], node.immediate, Op::bit_and)) inactive = either;
  }
}

void Live::step_back(const Program& instruction) {
  undo_exec_change(instruction);
  for (Id id = instruction.nodes.size(); id-- > 0;) {
    const Node& node = instruction[id];
    switch (node.op) {
      case Op::write_sgpr: scalar.reset(node.immediate); break;
      case Op::write_vgpr:
        if (is_exec(instruction, node.args[1])) active.reset(node.immediate);
        break;
      case Op::read_sgpr: scalar.set(node.immediate); break;
      case Op::read_sgpr_at: scalar.set(); break;
      case Op::read_vgpr: active.set(node.immediate); break;
      case Op::read_vgpr_all:
        active.set(node.immediate);
        inactive.set(node.immediate);
        break;
      case Op::read_vgpr_at:
        active.set();
        inactive.set();
        break;
      case Op::wave_call:
        scalar.set(sreg::exec).set(sreg::exec + 1);
        for (const RegisterRange range : instruction.functions[node.immediate]->reads) {
          for (u32 i = range.first; i < range.first + range.count; ++i) active[i] = inactive[i] = true;
        }
        break;
      default: break;
    }
  }
}

}  // namespace lanewise::ir
