#pragma once

#include <string>
#include <vector>

#include "isa/catalogue.h"
#include "semantics/operation.h"

namespace lanewise::cli {

/// A target's instructions, with what lanewise makes of each.
class InstructionSet {
 public:
  explicit InstructionSet(const target::Target& target) : target_(&target), catalogue_(isa::catalogue(target)) {}

  const target::Target& target() const { return *target_; }
  const isa::Catalogue& catalogue() const { return catalogue_; }
  bool has(std::string_view mnemonic) const { return catalogue_.contains(mnemonic); }

  const semantics::Operation& operation(const std::string& mnemonic) const;
  /// What this target calls the instruction that `other` calls `mnemonic`; empty if it lacks it.
  std::string counterpart(const InstructionSet& other, const std::string& mnemonic) const;

 private:
  const target::Target* target_;
  isa::Catalogue catalogue_;
};

/// That of each generation's usual card, oldest first.
std::vector<InstructionSet> all_instruction_sets();

}  // namespace lanewise::cli
