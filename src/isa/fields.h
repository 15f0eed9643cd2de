#pragma once

#include "isa/instruction.h"

namespace lanewise::isa {

/// The family of an instruction whose words and mnemonic are known.
Encoding classify(const target::Target& target, const Instruction& instruction);

/// Fills in `extension`, `literal` and `alu` from the words, and those of `halves` if there are any.
void read_fields(const target::Target& target, Instruction& instruction);

}  // namespace lanewise::isa
