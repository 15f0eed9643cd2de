#include "semantics/registers.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "semantics/facts.h"

namespace lanewise::semantics {
namespace {

using ir::Id;
using ir::Op;

constexpr u64 kAllBits = ~u64{0};

/// Works backwards through a program, to find which bits of each register can reach an effect.
class DemandedBits {
 public:
  DemandedBits(const isa::Instruction& instruction, const ir::Program& program)
      : DemandedBits(instruction, program,
                     [&](Id id) { return ir::has_effect(program[id].op) || id == program.exit.value ? kAllBits : 0; }) {
  }

  /// Or those that can reach the bits `seed(id)` of any node.
  DemandedBits(const isa::Instruction& instruction, const ir::Program& program, auto seed)
      : instruction_(instruction), program_(program), wanted_(program.nodes.size()) {
    for (Id id = program.nodes.size(); id-- > 0;) {
      const ir::Node& node = program[id];
      wanted_[id] = (wanted_[id] | seed(id)) & low_bits(ir::bit_count(node.type));
      if (wanted_[id] == 0) continue;
      for (u32 i = 0; i < node.arity; ++i) wanted_[node.args[i]] |= of_argument(node, i, wanted_[id]);
    }
  }

  u64 operator[](Id id) const { return wanted_[id]; }

  /// The bits that a write_vgpr changes: one half, if it merges that with the register's other half.
  u32 written(const ir::Node& write) const {
    const ir::Node& value = program_[write.args[0]];
    if (value.op == Op::bit_or) {
      const u32 kept = half_of(program_[value.args[0]], write.immediate);
      return ~(kept != 0 ? kept : half_of(program_[value.args[1]], write.immediate));
    }
    // A result of zero leaves nothing to merge, and differs from masking the register only in not naming it as a
    // source.
    const auto is_written = [&](const isa::Operand& operand) {
      return operand.kind == isa::Operand::Kind::vgpr && write.immediate - operand.value < operand.count;
    };
    return std::ranges::count_if(instruction_.operands, is_written) == 1 ? ~half_of(value, write.immediate) : ~0u;
  }

 private:
  std::optional<u64> constant(Id id) const {
    return program_[id].op == Op::constant ? std::optional(program_[id].immediate) : std::nullopt;
  }

  /// The half of a vector register that a node is, or zero.
  u32 half_of(const ir::Node& node, u64 row) const {
    if (node.op != Op::bit_and) return 0;
    const ir::Node& old = program_[node.args[0]];
    const u64 kept = constant(node.args[1]).value_or(0);
    return old.op == Op::read_vgpr && old.immediate == row && (kept == 0xffff || kept == 0xffff'0000) ? kept : 0;
  }

  /// Which bits of its argument `i` can reach the bits `wanted` of a node.
  u64 of_argument(const ir::Node& node, u32 i, u64 wanted) const {
    const std::optional<u64> other = node.arity == 2 ? constant(node.args[1 - i]) : std::nullopt;
    const u32 width = ir::bit_count(node.type), shift = other.value_or(0) % width;
    const u64 and_below = low_bits(std::bit_width(wanted));
    const bool is_shift = node.op == Op::shift_left || node.op == Op::shift_right || node.op == Op::shift_right_signed;
    if (is_shift && i == 1) return width - 1;
    switch (node.op) {
      case Op::bit_and: return wanted & other.value_or(kAllBits);
      case Op::bit_or:
      case Op::bit_xor:
      case Op::permute:
      case Op::low: return wanted;
      case Op::add:
      case Op::sub:
      case Op::mul: return and_below;
      case Op::shift_left: return other ? wanted >> shift : and_below;
      case Op::shift_right: return other ? wanted << shift : kAllBits;
      case Op::shift_right_signed: return other ? wanted << shift | u64{1} << (width - 1) : kAllBits;
      case Op::select: return i == 0 ? 1 : wanted;
      case Op::high: return wanted << 32;
      case Op::pack: return wanted >> (32 * i);
      case Op::f32_from_f16: return 0xffff;
      case Op::write_vgpr: return i == 0 ? written(node) : kAllBits;
      case Op::store: return i < 2 ? kAllBits : low_bits(8 * program_.access(node).bytes);
      default: return kAllBits;
    }
  }

  const isa::Instruction& instruction_;
  const ir::Program& program_;
  std::vector<u64> wanted_;
};

void add(std::vector<RegisterUse>& uses, RegisterUse use) {
  if (use.bits == 0) return;
  const auto known = std::ranges::find(uses, use.number, &RegisterUse::number);
  if (known == uses.end()) return uses.push_back(use);
  known->bits |= use.bits;
  known->every_lane |= use.every_lane;
}

/// The register that a node reads or writes by its number.
std::optional<RegisterUse> use_by(const ir::Node& node, u64 bits) {
  const bool is_scalar = node.op == Op::read_sgpr || node.op == Op::write_sgpr;
  if (!is_scalar && node.op != Op::read_vgpr && node.op != Op::read_vgpr_all && node.op != Op::write_vgpr) return {};
  return RegisterUse{static_cast<Register>(node.immediate + (is_scalar ? 0 : kFirstVector)),
                     is_scalar || node.op == Op::read_vgpr_all, static_cast<u32>(bits)};
}

bool depends_on_values(const ir::Program& program, const ir::Node& node) {
  const auto is_constant = [&](Id arg) { return program[arg].op == Op::constant; };
  if (node.op == Op::bit_and) return node.type != ir::Type::b1 && std::ranges::none_of(node.arguments(), is_constant);
  if (node.op == Op::shift_left || node.op == Op::shift_right) return !is_constant(node.args[1]);
  return node.op == Op::select || node.op == Op::read_vgpr_all ||
         (ir::is_computed(node.op) && !ir::is_pure(node.op) && node.op != Op::ballot && node.op != Op::lanes);
}

}  // namespace

Dependences find_dependences(const isa::Instruction& instruction, const ir::Program& program) {
  const auto sources = [&](auto seed) {
    const DemandedBits demanded(instruction, program, seed);
    std::vector<RegisterUse> uses;
    for (Id id = 0; id < program.nodes.size(); ++id) {
      if (const auto use = use_by(program[id], demanded[id]); use && !ir::is_write(program[id].op)) add(uses, *use);
    }
    return uses;
  };
  const DemandedBits all(instruction, program);
  Dependences dependences{sources([&](Id id) {
    const ir::Node& node = program[id];
    return ir::is_memory(node.op) || id == program.exit.value || depends_on_values(program, node) ? all[id] : 0;
  })};
  for (const ir::Node& node : program.nodes) {
    for (const u32 half : {0xffffu, 0xffff'0000u}) {
      if (const auto use = use_by(node, half); use && ir::is_write(node.op))
        dependences.halves.emplace_back(*use, sources([&](Id id) { return id == node.args[0] ? half : 0; }));
    }
  }
  return dependences;
}

void find_registers(const isa::Instruction& instruction, const ir::Program& program, InstructionFacts& facts) {
  const DemandedBits demanded(instruction, program);
  const auto read = [&](RegisterUse use) {
    if (std::ranges::count(facts.sources, use.number) == 0) facts.sources.push_back(use.number);
    add(facts.reads, use);
  };
  for (Id id = 0; id < program.nodes.size(); ++id) {
    const ir::Node& node = program[id];
    const std::optional<RegisterUse> use = use_by(node, demanded[id]);
    if (!use) {
      facts.indexes_registers |= ir::is_indirect(node.op) && node.op != Op::wave_call && demanded[id] != 0;
    } else if (node.op == Op::write_vgpr) {
      add(facts.writes, {use->number, facts.is(Trait::write_lane), demanded.written(node)});
    } else if (node.op == Op::write_sgpr) {
      add(facts.writes, {use->number, true, ~0u});
    } else {
      read(*use);
    }
  }
  for (const auto& function : program.functions) {
    for (const auto [first, count] : function->reads) {
      for (u32 i = 0; i < count; ++i) read({static_cast<Register>(kFirstVector + first + i), true, ~0u});
    }
    for (const auto [first, count] : function->writes) {
      for (u32 i = 0; i < count; ++i) add(facts.writes, {static_cast<Register>(kFirstVector + first + i), true, ~0u});
    }
  }
  std::ranges::sort(facts.reads, {}, &RegisterUse::number);
  std::ranges::sort(facts.writes, {}, &RegisterUse::number);
}

std::string register_name(Register r, u32 first_agpr, Pairs pairs) {
  namespace sreg = ir::sreg;
  if (is_vector(r)) {
    const u32 row = r - kFirstVector;
    return row < first_agpr ? fmt::format("v{}", row) : fmt::format("a{}", row - first_agpr);
  }
  const auto word_of = [&](const std::string& pair) {
    return pairs == Pairs::whole ? pair : pair + (r % 2 ? "_hi" : "_lo");
  };
  if (r < sreg::vcc) return fmt::format("s{}", r);
  if (r < sreg::ttmp) return word_of("vcc");
  if (r < sreg::m0) return fmt::format("ttmp{}", r - sreg::ttmp);
  if (r == sreg::m0) return "m0";
  if (r == sreg::scc) return "scc";
  if (is_exec(r)) return word_of("exec");
  if (r / 2 == sreg::flat_scratch / 2) return word_of("flat_scratch");
  return "a hardware register";
}

}  // namespace lanewise::semantics
