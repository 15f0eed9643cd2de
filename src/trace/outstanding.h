#pragma once

#include <array>
#include <span>

#include "isa/counters.h"
#include "machine/code.h"

namespace lanewise::trace {

/// A wave's memory instructions that no wait has yet covered. lanewise completes each at once, but on a card their
/// results may still be on the way. It is plain data, so that a debugger can save and restore it.
class Outstanding {
 public:
  struct Item {
    const machine::Translation* translation;
    isa::Raised raised;
  };

  static bool is_changed_by(const isa::Instruction& instruction);
  void update(const machine::Translation& done, const target::Target& target);

  void clear() {
    counts_ = {};
    size_ = 0;
  }

  /// The most that the counter can hold now.
  u32 count(isa::Counter counter) const { return counts_[static_cast<u32>(counter)]; }
  /// Oldest first.
  std::span<const Item> items() const { return {items_.data(), size_}; }
  /// The next update changes no byte of this object beyond these.
  std::size_t bytes_in_use() const;

 private:
  void wait(isa::Counter counter, u32 limit);

  std::array<u8, isa::kCounters> counts_{};
  u8 size_ = 0;
  std::array<Item, 64> items_{};  // of more, the oldest are forgotten
};

}  // namespace lanewise::trace
