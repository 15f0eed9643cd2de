#include "cli/instruction_set.h"

#include <algorithm>
#include <future>

#include "base/text.h"
#include "target/gpu.h"

namespace lanewise::cli {

using semantics::Operation;
using semantics::Support;

const Operation& InstructionSet::operation(const std::string& mnemonic) const {
  static const Operation kGraphics{.summary = "it is for graphics", .support = Support::graphics};
  static const Operation kUnknown{.summary = "it is not implemented", .support = Support::refused};
  if (is_graphics(catalogue_.at(mnemonic)[0].encoding)) return kGraphics;
  const Operation* found = semantics::operations().find(mnemonic, target_->isa);
  return found ? *found : kUnknown;
}

std::string InstructionSet::counterpart(const InstructionSet& other, const std::string& mnemonic) const {
  const Operation& wanted = other.operation(mnemonic);
  if (has(mnemonic) && operation(mnemonic).summary == wanted.summary) return mnemonic;
  for (const auto& [name, forms] : catalogue_) {
    const Operation& candidate = operation(name);
    const auto lists = [](const Operation& row, std::string_view n) {
      return std::ranges::count(split(row.names, ' '), n) > 0;
    };
    // A name that both targets have is not another's spelling, unless its meaning changed.
    const bool is_taken = other.has(name) && other.operation(name).summary == candidate.summary;
    if (candidate.summary == wanted.summary && !is_taken && (lists(candidate, mnemonic) || lists(wanted, name)))
      return name;
  }
  return "";
}

std::vector<InstructionSet> all_instruction_sets() {
  std::vector<std::future<InstructionSet>> pending;
  for (const target::Gpu& gpu : target::gpus()) {
    if (gpu.usual) pending.push_back(std::async([&gpu] { return InstructionSet(*gpu.target); }));
  }
  std::vector<InstructionSet> sets;
  sets.reserve(pending.size());
  for (auto& set : pending) sets.push_back(set.get());
  return sets;
}

}  // namespace lanewise::cli
