#pragma once

#include <map>

#include "launch/execute.h"
#include "launch/lineage.h"
#include "machine/block_observer.h"
#include "machine/unwritten.h"

namespace lanewise::driver {

/// Follows one of the runtime's own copy and fill kernels, so that it changes the shadow of unwritten memory and the
/// lineage as the copy engine would. Those kernels store what they have loaded, from the register that they loaded it
/// into, or a pattern.
class BlitObserver final : public machine::BlockObserver {
 public:
  /// Whether an argument points into a buffer that may have unwritten bytes. If none does, nothing can change.
  static bool is_needed(const launch::Launch& launch);

  /// `lineage` may be null.
  BlitObserver(const launch::Launch& launch, launch::Lineage* lineage) : launch_(launch) {
    if (lineage) transfer_.emplace(*lineage);
  }

  const machine::Block* enter_block(const machine::Wave& wave, machine::Code& code) override;
  void on_access(const machine::Step& step, const ir::Node& memory) override;

 private:
  using Places = std::array<const std::byte*, ir::kMaxLanes>;  // by lane; null for one that is off

  Places places_of(const machine::Step& step, const ir::Node& memory);

  const launch::Launch& launch_;
  std::map<std::pair<u64, u32>, machine::Block> blocks_;  // by address and MODE
  std::map<u32, Places> loaded_;                          // by the first register that each load wrote
  std::shared_ptr<const machine::Allocation> last_buffer_;
  std::optional<launch::Lineage::Transfer> transfer_;
};

}  // namespace lanewise::driver
