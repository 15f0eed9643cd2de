#pragma once

#include <vector>

#include "check/uninitialised/shadow_registers.h"

namespace lanewise::check {

/// What a block does to the shadow of a wave's registers, where that needs no values.
///
/// A block that reads nothing undefined defines all that it writes. But compilers also compute with halves of registers
/// that nobody has written, and drop the results. A block that only does that can be passed by *guessing*: each half
/// that depends on an undefined bit is taken to be undefined throughout.
class BlockShadow {
 public:
  explicit BlockShadow(Sites block);

  bool reads_only_defined(const ShadowRegisters& registers, LaneMask exec) const {
    return registers.are_defined(sources_, exec);
  }
  void define_results(ShadowRegisters& registers, LaneMask exec) const {
    for (const RegisterUse& use : results_) registers.define(use.number, use.every_lane ? ~LaneMask{0} : exec);
  }

  /// Each register that the block writes, with the bits that may then be undefined. Null if an undefined bit may decide
  /// anything. It lasts until the next call.
  const std::vector<RegisterUse>* guess(const ShadowRegisters& registers, LaneMask exec);

 private:
  /// A source's undefined bits, in the lanes that are active and in the others.
  struct Undefined {
    Register number;
    u32 active, inactive;

    bool operator==(const Undefined&) const = default;
  };
  using State = std::vector<Undefined>;
  using Outcome = std::optional<std::vector<RegisterUse>>;

  void need(RegisterUse use);
  Outcome follow(const State& state) const;

  Sites block_;
  std::vector<RegisterUse> sources_, results_;
  State state_;
  std::vector<std::pair<State, Outcome>> known_;
};

/// Whether EXEC alone says which lanes of its vector results an instruction writes.
bool writes_under_exec(const Site& site);

}  // namespace lanewise::check
