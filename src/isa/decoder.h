#pragma once

#include <memory>
#include <span>

#include "isa/instruction.h"
#include "target/target.h"

namespace lanewise::isa {

/// Bytes to instructions. LLVM names the opcode and prints the text; the fields are read here.
/// A decoder serves one thread at a time.
class Decoder {
 public:
  static constexpr std::size_t kMaxBytes = 20;  // of one instruction

  Decoder(const target::Target& target, u32 lanes);
  Decoder(Decoder&&) noexcept;
  ~Decoder();

  /// The instruction at the start of `bytes`. Any other bits, or too few, give one word of Encoding::illegal.
  Instruction decode(std::span<const std::byte> bytes, u64 address);

 private:
  class Disassembler;

  const target::Target* target_;
  std::unique_ptr<Disassembler> disassembler_;
};

}  // namespace lanewise::isa
