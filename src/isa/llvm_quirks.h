#pragma once

#include "isa/instruction.h"

// What LLVM 22's disassembler must be spared. Most of it comes from one fault: it takes any operand that holds 255 for
// the announcement of a literal, and crashes where none can follow.
namespace lanewise::isa {

/// Illegal words that it does not reject.
bool crashes_llvm(const target::Target& target, const Words& words);

/// For legal words that it crashes on or rejects, near ones that it decodes. Any others are left alone.
Words adapt_for_llvm(const target::Target& target, Words words);
/// Its text for the adapted words, as that of the original `words`.
std::string restore_text(const target::Target& target, const Words& words, std::string text);

}  // namespace lanewise::isa
