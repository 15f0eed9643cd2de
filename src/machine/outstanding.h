#pragma once

#include <array>
#include <bitset>
#include <span>
#include <vector>

#include "machine/site.h"

namespace lanewise::machine {

/// One wave's memory instructions that no wait has yet shown to be complete. lanewise completes each at once, but on a
/// card their results may still be on the way.
class Outstanding {
 public:
  using Registers = std::bitset<semantics::kRegisters>;

  struct Entry {
    const Site* site;
    LaneMask lanes;
    u64 tick;       // as the caller counts time
    u32 position;   // how many that complete in order had raised the counter, this one included
    bool in_order;  // with those
  };

  class Effect;

  void reset();
  /// `lds_lanes` are those of a flat instruction that went to LDS.
  void issue(const Site& site, LaneMask exec, LaneMask lds_lanes, const target::Target& target, u64 tick = 0);
  void wait(const isa::Wait& wait);
  /// As the effect's instructions would one by one, under one EXEC and at one tick.
  void apply(const Effect& effect, LaneMask exec, u64 tick);

  /// Oldest first.
  std::span<const Entry> on(isa::Counter counter) const { return count_of(counter).entries; }
  /// The most that the counter can hold now. A wait can lower it without showing which instructions are complete.
  u32 most(isa::Counter counter) const { return count_of(counter).most; }
  /// The highest limit of a wait that covers the entry.
  u32 limit_for(isa::Counter counter, const Entry& entry) const {
    return entry.in_order ? count_of(counter).raised[sequence(*entry.site)] - entry.position : 0;
  }
  /// How many waits have been for the counter to reach zero.
  u32 drains(isa::Counter counter) const { return count_of(counter).drains; }

  /// The registers that an entry has yet to write or, on expcnt, to read.
  static std::span<const semantics::RegisterUse> held_by(isa::Counter counter, const Entry& entry) {
    if (counter == isa::Counter::tensor) return {};  // a tensor copy writes only lanewise's own count of its passes
    return counter == isa::Counter::exp ? entry.site->reads : entry.site->writes;
  }
  /// False only if no entry holds the register.
  bool may_hold(semantics::Register r) const { return held_[r]; }
  bool may_hold(const Registers& any_of) const { return holds_any_ && (held_ & any_of).any(); }
  bool holds_any() const { return holds_any_; }

 private:
  struct Count {
    std::vector<Entry> entries;
    std::array<u32, 2> raised{};  // by sequence
    u32 drains = 0, most = 0;
  };

  /// Asynchronous stores complete in order among themselves, but not with the loads that share their counter.
  static u32 sequence(const Site& site) { return site.raised.queue == isa::Queue::async_store; }

  const Count& count_of(isa::Counter counter) const { return counters_[static_cast<u32>(counter)]; }
  Count& count_of(isa::Counter counter) { return counters_[static_cast<u32>(counter)]; }
  void retire(isa::Counter counter, u32 limit);
  void hold(isa::Counter counter, const Entry& entry);
  void hold_again();

  std::array<Count, isa::kCounters> counters_;
  Registers held_;
  bool holds_any_ = false;
};

/// What some instructions in a row do to the counters, whatever was outstanding before them. None of them may be an
/// asynchronous store, or a flat instruction that goes to LDS.
class Outstanding::Effect {
 public:
  Effect() = default;
  Effect(std::span<const Site* const> sites, const target::Target& target);

  bool is_none() const { return changes_.empty(); }

 private:
  friend Outstanding;

  struct Change {
    isa::Counter counter;
    u32 capacity;
    u32 limit;   // an earlier entry that completes in order is retired if at least so many have followed it
    u32 issued;  // instructions
    Count own;   // what is left of those. Its `most` is from a counter that was full
  };

  std::vector<Change> changes_;
  bool holds_any_ = false;
};

}  // namespace lanewise::machine
