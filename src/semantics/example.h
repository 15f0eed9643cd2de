#pragma once

#include <string>
#include <vector>

#include "isa/instruction.h"

namespace lanewise::semantics {

/// A snippet that shows one instruction at work.
struct Example {
  /// A register's starting value.
  struct Setting {
    enum class Kind : u8 { bits, lane_number, buffer };

    isa::Operand operand;
    std::string value;  // as --set takes it
    Kind kind = Kind::bits;
    u64 bits = 0;

    std::string name() const;
  };

  static constexpr u32 kBufferBytes = 1024;

  std::vector<Setting> settings;
  std::vector<std::string> lines;
};

/// For the first sample of `mnemonic` in isa::catalogue. The mnemonic must be supported.
Example example(std::string_view mnemonic, const isa::Instruction& sample, const target::Target& target);

}  // namespace lanewise::semantics
