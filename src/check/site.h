#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/program.h"
#include "isa/counters.h"
#include "isa/memory_fields.h"

namespace lanewise::check {

/// Both register files in one numbering: ir::sreg, and then the rows of the vector file.
using Register = u16;
inline constexpr Register kFirstVector = ir::sreg::count;
inline constexpr u32 kRegisters = kFirstVector + ir::kMaxVgprs;

constexpr bool is_vector(Register r) { return r >= kFirstVector; }
constexpr bool is_exec(Register r) { return r == ir::sreg::exec || r == ir::sreg::exec + 1; }
/// "s5", "vcc_lo", "v2", "a0".
std::string register_name(Register r, u32 first_agpr);

struct RegisterUse {
  Register number;
  bool every_lane = false;  // whatever EXEC is
  u32 bits = 0;             // those that can reach a result, or those that are written
};

/// What is known of an instruction before it runs. Its registers are worked out from its program.
struct Site {
  Site(const isa::Instruction& instruction, const ir::Program& program, const target::Target& target, u32 index);

  bool is(std::string_view mnemonic_prefix) const { return instruction.mnemonic.starts_with(mnemonic_prefix); }
  bool mentions(std::string_view word) const { return instruction.mnemonic.find(word) != std::string::npos; }
  bool exits(ir::Exit::Kind kind) const { return program.exit.kind == kind; }
  bool signals_barrier() const { return exits(ir::Exit::Kind::barrier) || exits(ir::Exit::Kind::barrier_signal); }
  bool has(ir::Op op) const;

  const isa::Instruction& instruction;
  const ir::Program& program;
  u32 index;  // sites are numbered as a launch meets them

  /// Without the half of a register that a 16-bit result leaves as it was.
  std::vector<RegisterUse> reads, writes;
  bool indexes_registers = false;  // it also uses registers that are numbered at run time

  isa::Raised raised;
  std::optional<isa::Wait> wait;
  isa::MemoryFields memory;  // of a memory instruction
  bool loads = false, stores = false, is_atomic = false;
};

}  // namespace lanewise::check
