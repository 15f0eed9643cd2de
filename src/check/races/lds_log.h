#pragma once

#include <vector>

#include "check/event.h"
#include "check/races/stamp.h"

namespace lanewise::check {

/// A workgroup's accesses to LDS that have not been put in its cells. The LDS is cut into 64 parts, and an access waits
/// here as long as no other wave has touched its parts in a way that could conflict. Most are never needed, because a
/// barrier orders them before all that follows.
class LdsLog {
 public:
  void start(u32 lds_bytes, u32 waves, u32 lanes);
  /// All accesses so far come before all that will follow.
  void clear();

  /// Notes an access. False if it has to be compared with the cells now, once `replay` has brought those up to date.
  bool defer(const Access& access, Stamp stamp, bool acquires);

  /// Calls `apply(access, stamp)` for the deferred accesses that the last one may meet, oldest first, and drops them.
  template <class Apply>
  void replay(Apply apply) {
    if ((needed_ & logged_) == 0) return;
    select();
    for (Entry& entry : entries_) {
      if (!entry.is_selected) continue;
      const Touch touch{entry.node->op, *entry.detail, Area::lds, entry.detail->bytes,
                        entry.lanes,    lanes_,        {},        &addresses_[entry.first_address]};
      apply(Access{touch, *entry.node}, entry.stamp);
    }
    drop_selected();
  }

  /// Of the wave's latest access, or zero.
  u64 last_tick(u32 wave) const { return waves_[wave].last_tick; }

  template <class Visit>
  void for_each_stamp(const Visit& visit) const {
    for (const Entry& entry : entries_) visit(entry.stamp);
  }

 private:
  using Parts = u64;
  using PartsByKind = std::array<Parts, 3>;  // read, write and atomic

  struct Entry {
    const ir::Node* node;
    const ir::Access* detail;
    Stamp stamp;
    LaneMask lanes;
    Parts parts;
    u32 first_address;
    bool is_selected = false;
  };
  struct WaveState {
    PartsByKind touched{};
    u64 last_tick = 0;
  };

  void select();
  void drop_selected();

  u32 lanes_ = 0, part_bits_ = 0;
  std::vector<WaveState> waves_;
  PartsByKind by_any_{}, by_several_{};
  std::vector<Entry> entries_;
  std::vector<u64> addresses_;  // of the entries. It only grows, and `used_` of them are in use
  u32 used_ = 0;
  Parts logged_ = 0, needed_ = 0;
};

}  // namespace lanewise::check
