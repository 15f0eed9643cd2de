#include "check/site.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace lanewise::check {
namespace {

using ir::Id;
using ir::Op;

constexpr u64 kAll = ~u64{0};

std::optional<u64> constant(const ir::Program& program, Id id) {
  return program[id].op == Op::constant ? std::optional(program[id].immediate) : std::nullopt;
}

/// The half of a vector register that a node is, or zero.
u32 half_of(const ir::Program& program, const ir::Node& node, u64 row) {
  if (node.op != Op::bit_and) return 0;
  const ir::Node& old = program[node.args[0]];
  const u64 kept = constant(program, node.args[1]).value_or(0);
  return old.op == Op::read_vgpr && old.immediate == row && (kept == 0xffff || kept == 0xffff'0000) ? kept : 0;
}

/// The bits that a write_vgpr changes: one half, if it merges that with the register's other half.
u32 written_bits(const Site& site, const ir::Node& write) {
  const ir::Program& program = site.program;
  const ir::Node& value = program[write.args[0]];
  if (value.op == Op::bit_or) {
    const u32 kept = half_of(program, program[value.args[0]], write.immediate);
    return ~(kept != 0 ? kept : half_of(program, program[value.args[1]], write.immediate));
  }
  // A result of zero leaves nothing to merge, and differs from masking the register only in not naming it as a source.
  const auto is_it = [&](const isa::Operand& operand) {
    return operand.kind == isa::Operand::Kind::vgpr && write.immediate - operand.value < operand.count;
  };
  return std::ranges::count_if(site.instruction.operands, is_it) == 1 ? ~half_of(program, value, write.immediate) : ~0u;
}

/// Which bits of its argument `i` can reach the bits `wanted` of a node.
u64 demanded(const Site& site, const ir::Node& node, u32 i, u64 wanted) {
  const ir::Program& program = site.program;
  const std::optional<u64> other = node.arity == 2 ? constant(program, node.args[1 - i]) : std::nullopt;
  const u32 width = ir::bit_count(node.type), shift = other.value_or(0) % width;
  const u64 and_below = low_bits(std::bit_width(wanted));
  switch (node.op) {
    case Op::bit_and: return wanted & other.value_or(kAll);
    case Op::bit_or:
    case Op::bit_xor:
    case Op::permute: return wanted;
    case Op::add:
    case Op::sub:
    case Op::mul: return and_below;
    case Op::shift_left: return i == 1 ? width - 1 : other ? wanted >> shift : and_below;
    case Op::shift_right: return i == 1 ? width - 1 : other ? wanted << shift : kAll;
    case Op::shift_right_signed: return i == 1 ? width - 1 : other ? wanted << shift | u64{1} << (width - 1) : kAll;
    case Op::select: return i == 0 ? 1 : wanted;
    case Op::low: return wanted;
    case Op::high: return wanted << 32;
    case Op::pack: return wanted >> (32 * i);
    case Op::f32_from_f16: return 0xffff;
    case Op::write_vgpr: return i == 0 ? written_bits(site, node) : kAll;
    case Op::store: return i < 2 ? kAll : low_bits(8 * program.access(node).bytes);
    default: return kAll;
  }
}

void add(std::vector<RegisterUse>& uses, RegisterUse use) {
  if (use.bits == 0) return;
  const auto known = std::ranges::find(uses, use.number, &RegisterUse::number);
  if (known == uses.end()) return uses.push_back(use);
  known->bits |= use.bits;
  known->every_lane |= use.every_lane;
}

void add_rows(std::vector<RegisterUse>& uses, std::span<const ir::RegisterRange> ranges) {
  for (const auto [first, count] : ranges) {
    for (u32 row = first; row < first + count; ++row) add(uses, {static_cast<Register>(kFirstVector + row), true, ~0u});
  }
}

void find_registers(const ir::Program& program, Site& site) {
  std::vector<u64> wanted(program.nodes.size());
  if (program.exit.value != ir::kNone) wanted[program.exit.value] = kAll;
  for (Id id = program.nodes.size(); id-- > 0;) {
    const ir::Node& node = program[id];
    const u64 bits = ir::has_effect(node.op) ? kAll : wanted[id] & low_bits(ir::bit_count(node.type));
    if (bits == 0) continue;
    for (u32 i = 0; i < node.arity; ++i) wanted[node.args[i]] |= demanded(site, node, i, bits);

    const auto scalar = static_cast<Register>(node.immediate);
    const Register vector = kFirstVector + scalar;
    switch (node.op) {
      case Op::read_sgpr: add(site.reads, {scalar, true, static_cast<u32>(bits)}); break;
      case Op::read_vgpr: add(site.reads, {vector, false, static_cast<u32>(bits)}); break;
      case Op::read_vgpr_all: add(site.reads, {vector, true, static_cast<u32>(bits)}); break;
      case Op::write_sgpr: add(site.writes, {scalar, true, ~0u}); break;
      case Op::write_vgpr: add(site.writes, {vector, site.is("v_writelane"), written_bits(site, node)}); break;
      case Op::read_sgpr_at:
      case Op::read_vgpr_at:
      case Op::write_sgpr_at:
      case Op::write_vgpr_at: site.indexes_registers = true; break;
      case Op::wave_call:
        add_rows(site.reads, program.functions[node.immediate]->reads);
        add_rows(site.writes, program.functions[node.immediate]->writes);
        break;
      default: break;
    }
  }
  std::ranges::sort(site.reads, {}, &RegisterUse::number);
  std::ranges::sort(site.writes, {}, &RegisterUse::number);
}

}  // namespace

std::string register_name(Register r, u32 first_agpr) {
  namespace sreg = ir::sreg;
  if (is_vector(r)) {
    const u32 row = r - kFirstVector;
    return row < first_agpr ? fmt::format("v{}", row) : fmt::format("a{}", row - first_agpr);
  }
  const auto half = [&](const char* pair) { return fmt::format("{}_{}", pair, r % 2 ? "hi" : "lo"); };
  if (r < sreg::vcc) return fmt::format("s{}", r);
  if (r < sreg::ttmp) return half("vcc");
  if (r < sreg::m0) return fmt::format("ttmp{}", r - sreg::ttmp);
  if (is_exec(r)) return half("exec");
  if (r / 2 == sreg::flat_scratch / 2) return half("flat_scratch");
  return r == sreg::m0 ? "m0" : r == sreg::scc ? "scc" : "a hardware register";
}

Site::Site(const isa::Instruction& its_instruction, const ir::Program& its_program, const target::Target& target,
           u32 its_index)
    : instruction(its_instruction),
      program(its_program),
      index(its_index),
      raised(isa::raised_counters(instruction, target)),
      wait(isa::waited_for(instruction, target)),
      loads(has(Op::load)),
      stores(has(Op::store)),
      is_atomic(has(Op::atomic)) {
  if (isa::is_memory(instruction.encoding)) memory = isa::memory_fields(instruction, target);
  find_registers(program, *this);
}

bool Site::has(Op op) const { return std::ranges::find(program.nodes, op, &ir::Node::op) != program.nodes.end(); }

}  // namespace lanewise::check
