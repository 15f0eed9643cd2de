#pragma once

#include <bitset>

#include "ir/program.h"

namespace lanewise::ir {

using SgprSet = std::bitset<sreg::count>;
using VgprSet = std::bitset<kMaxVgprs>;

/// The registers whose values may still be read. A vector register's lanes are told apart by EXEC: a write under EXEC
/// ends the life of the active lanes only.
struct Live {
  SgprSet scalar;
  VgprSet active, inactive;

  static Live everything() { return {SgprSet().set(), VgprSet().set(), VgprSet().set()}; }

  /// From what is live after one instruction to what is live before it.
  void step_back(const Program& instruction);
  /// The first part of that: tells the lanes apart by EXEC as the instruction found it.
  void undo_exec_change(const Program& instruction);

  Live& operator|=(const Live& other);
  bool operator==(const Live&) const = default;
};

/// Whether a mask in one instruction's program is EXEC itself.
bool is_exec(const Program& instruction, Id mask);

}  // namespace lanewise::ir
