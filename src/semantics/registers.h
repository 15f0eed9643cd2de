#pragma once

// One numbering and one set of names for a wave's registers, for every tool.

#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "isa/instruction.h"

namespace lanewise::semantics {

/// Both register files in one numbering: ir::sreg, and then the rows of the vector file.
using Register = u16;
inline constexpr Register kFirstVector = ir::sreg::count;
inline constexpr u32 kRegisters = kFirstVector + ir::kMaxVgprs;

constexpr bool is_vector(Register r) { return r >= kFirstVector; }
constexpr bool is_exec(Register r) { return r == ir::sreg::exec || r == ir::sreg::exec + 1; }

struct RegisterUse {
  Register number;
  bool every_lane = false;  // whatever EXEC is
  u32 bits = 0;             // those that can reach a result, or those that are written
};

/// Where the bits of an instruction's sources go.
struct Dependences {
  /// Those that reach memory, an address, a mask or the exit, and those whose way depends on other values: through a
  /// selection, a mask that is not constant, another lane or a function.
  std::vector<RegisterUse> deciding;
  /// Each half of each register that it writes, and the bits that can reach it. A half that is kept depends on itself.
  std::vector<std::pair<RegisterUse, std::vector<RegisterUse>>> halves;
};
Dependences find_dependences(const isa::Instruction& instruction, const ir::Program& program);

struct InstructionFacts;
/// The part of facts_of that finds which registers a program reads and writes.
void find_registers(const isa::Instruction& instruction, const ir::Program& program, InstructionFacts& facts);

/// A scalar register, or a pair of them, that has a name in place of a number.
struct SpecialRegister {
  std::string_view name;
  u32 first, count;
  bool mask = false;  // it has a bit for each lane
};

inline constexpr SpecialRegister kSpecialRegisters[] = {
    {"exec", ir::sreg::exec, 2, true},
    {"vcc", ir::sreg::vcc, 2, true},
    {"scc", ir::sreg::scc, 1},
    {"m0", ir::sreg::m0, 1},
    {"mode", ir::sreg::mode, 1},
    {"status", ir::sreg::status, 1},
    {"flat_scratch", ir::sreg::flat_scratch, 2},
    {"xnack_mask", ir::sreg::xnack_mask, 2},
    {"trapsts", ir::sreg::trapsts, 1},
    {"tba", ir::sreg::tba, 2},
    {"tma", ir::sreg::tma, 2},
    {"wave_index", ir::sreg::wave_index, 1},
    {"compute_unit", ir::sreg::compute_unit, 1},
    {"lds_bytes", ir::sreg::lds_bytes, 1},
    {"state_priv", ir::sreg::first_spare, 1},
    {"excp_flag_user", ir::sreg::first_spare + 1, 1},
    {"trap_ctrl", ir::sreg::first_spare + 2, 1},
    {"pops_packer", ir::sreg::first_spare + 3, 1},
};

/// Whether a word of a pair is "vcc_lo" or "vcc".
enum class Pairs : u8 { by_half, whole };

/// "s5", "vcc_lo", "v2", "a0", or "a hardware register" for one that instructions seldom name.
std::string register_name(Register r, u32 first_agpr, Pairs pairs = Pairs::by_half);

}  // namespace lanewise::semantics
