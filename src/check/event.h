#pragma once

// What the checks are told.

#include <bit>
#include <memory>

#include "base/lane_mask.h"
#include "check/touch.h"
#include "ir/lanes.h"
#include "machine/fault.h"
#include "machine/outstanding.h"
#include "machine/resolved_access.h"

namespace lanewise::check {

using machine::Outstanding, machine::Site;
using semantics::is_exec, semantics::is_vector, semantics::kFirstVector, semantics::kRegisters;
using semantics::Register, semantics::RegisterUse, semantics::Trait;

/// A workgroup while it is resident. Slots are small numbers that are used again, for the checks to index their state.
struct Group {
  const machine::Workgroup& workgroup;
  u32 slot;
  u32 first_wave_slot;
};

/// One instruction of one wave, without its values.
struct SiteEvent {
  const machine::Wave& its_wave;
  const Site& site;
  u32 group_slot, wave_slot;
  LaneMask exec;
  /// Counts the launch's memory instructions and barriers, in the order in which they ran. It starts above zero.
  u64 tick;

  const machine::Wave& wave() const { return its_wave; }
  machine::Place place(LaneMask lanes) const { return place_of(site, lanes); }
  /// Of another instruction of this wave.
  machine::Place place_of(const Site& other, LaneMask lanes) const {
    return {other.instruction.address, other.instruction.text, wave().workgroup->id, wave().index, lanes};
  }
};

/// The same while it is stepped.
struct Event : SiteEvent {
  const machine::Step& step;
};

/// The register that an `_at` node names, as ir/lanes.h has it. A write beyond the wave's registers has none.
inline std::optional<Register> indexed_register(const Event& event, const ir::Node& node) {
  const u64 number = event.step.value(node.args[node.arity - 1]);
  const bool scalar = node.op == ir::Op::read_sgpr_at || node.op == ir::Op::write_sgpr_at;
  const Register first = scalar ? 0 : kFirstVector;
  if (number < (scalar ? ir::kIndexedSgprs : event.wave().registers.vgprs)) return first + number;
  return ir::is_write(node.op) ? std::nullopt : std::optional(first);
}

/// That of an instruction which is stepped. It always has addresses.
struct Access : Touch {
  const ir::Node& node;
  bool is_constant = false;  // it reads memory that is known not to be written in this launch

  /// Some or all of the lanes of a load from LDS that have an earlier one's address.
  LaneMask repeats() const { return area == Area::lds && !writes() ? find_repeats(addresses, wave_lanes, lanes) : 0; }
  /// The lanes to name in a finding.
  LaneMask shown(const Event& event, LaneMask some) const { return node.varying ? some : event.exec; }
  const char* verb() const { return node.op == ir::Op::load ? "read" : node.op == ir::Op::store ? "write" : "atomic"; }
};

using Sites = std::span<const Site* const>;

/// Ends the screen: thrown by a check that meets what only the race detector, or the steps of an access, can judge.
/// The launch is undone, and run again without it.
struct NeedsSteps {};

/// A check's effect over a whole machine::Block. Unless every summary is clean, the wave is stepped through the block.
class BlockSummary {
 public:
  virtual ~BlockSummary() = default;

  /// Whether the steps would surely find nothing. `entry` is the block's first instruction.
  virtual bool is_clean(const SiteEvent& /*entry*/) { return true; }
  /// Leaves the check as those steps would. It follows `is_clean` at once.
  virtual void apply(const SiteEvent& /*entry*/) {}
};

/// One checker: an observer that sees only the instructions that it has asked for.
class Check {
 public:
  struct Interest {
    bool accesses = false, steps = false;
    bool exit = false;  // of an instruction that branches, ends or uses the barrier
    /// In a block, it can do with its summary in place of the steps and the accesses.
    bool can_skip = false;
    bool skipped_accesses = false;
  };

  virtual ~Check() = default;

  /// Called once for each site, in the order of their indexes, before it first runs.
  virtual Interest prepare(const Site& site) = 0;
  /// Called once for a hot block. Null if the check has nothing to do for it.
  virtual std::unique_ptr<BlockSummary> summarise(Sites /*block*/) { return nullptr; }

  /// The launch is over, and will not be run again.
  virtual void commit() {}

  // As in machine::Observer.
  virtual void on_workgroup_start(const Group& /*group*/) {}
  virtual void on_workgroup_end(const Group& /*group*/) {}
  /// The opening has two ticks of its own, from `tick`.
  virtual void on_barrier_open(const Group& /*group*/, u64 /*tick*/) {}
  virtual void on_access(const Event& /*event*/, const Access& /*access*/) {}
  virtual void on_step(const Event& /*event*/) {}
  /// Whether the instruction was stepped or not.
  virtual void on_exit(const SiteEvent& /*event*/) {}
  /// Only while the launch is screened. The instruction's later accesses are not shown if they stay in `ignored`, which
  /// is empty unless they load from memory that the launch never writes. A check cuts it down to what it can ignore.
  virtual void on_skipped_access(const SiteEvent& /*event*/, const Touch& /*touch*/, ByteRange& /*ignored*/) {}
};

inline void narrow(ByteRange& range, const ByteRange& other) {
  range = {std::max(range.first, other.first), std::min(range.end, other.end)};
}

/// A check's state for each slot of a wave or of a workgroup.
template <class T>
class Slots {
 public:
  T& operator[](u32 slot) { return items_[slot]; }
  const T& operator[](u32 slot) const { return items_[slot]; }
  /// These two make room, so they belong in on_workgroup_start.
  T& of(const Group& group) { return range(group.slot, 1)[0]; }
  std::span<T> waves(const Group& group) { return range(group.first_wave_slot, group.workgroup.waves.size()); }

 private:
  std::span<T> range(u32 first, u32 count) {
    if (items_.size() < first + count) items_.resize(first + count);
    return {&items_[first], count};
  }

  std::vector<T> items_;
};

}  // namespace lanewise::check
