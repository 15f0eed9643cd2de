#pragma once

#include <vector>

#include "check/uninitialised/shadow.h"

namespace lanewise::check {

/// The shadow of one wave's registers.
class ShadowRegisters {
 public:
  struct Summary {
    LaneMask lanes = 0;  // with undefined bits. A scalar register has all or none
    u32 bits = 0;        // those that may be undefined in any of them
    Origin origin;
    bool differ = false;  // those lanes do not all have just `bits`, so each has its own word
  };

  /// Makes every register defined, or every one undefined.
  void reset(u32 vgprs, u32 lanes, bool undefined);

  /// `fresh` has had no register written.
  void restart_as(const ShadowRegisters& fresh) {
    summaries_ = fresh.summaries_;
    words_.resize(fresh.words_.size());
    lanes_ = fresh.lanes_;
  }

  const Summary& operator[](Register r) const { return summaries_[r]; }
  u32 at(Register r, u32 lane) const {
    const Summary& summary = summaries_[r];
    return (summary.lanes >> lane & 1) == 0 ? 0 : summary.differ ? words_[index(r, lane)] : summary.bits;
  }

  bool are_defined(std::span<const RegisterUse> uses, LaneMask exec) const {
    for (const RegisterUse& use : uses) {
      const Summary& summary = summaries_[use.number];
      if (summary.lanes != 0 && (summary.bits & use.bits) != 0 && (use.every_lane || (summary.lanes & exec) != 0))
        return false;
    }
    return true;
  }

  void define(Register r, LaneMask lanes = ~LaneMask{0}) { summaries_[r].lanes &= ~lanes; }
  /// Those that are undefined in any of the lanes.
  u32 bits_in(Register r, LaneMask lanes) const;
  /// Makes just these bits undefined, in each of the lanes.
  void undefine(Register r, LaneMask lanes, u32 bits);
  void read(Register r, LaneMask lanes, Shadow& into) const;
  void write(Register r, LaneMask lanes, const Shadow& from);

 private:
  std::size_t index(Register r, u32 lane) const { return std::size_t{r} * lanes_ + lane - kFirstVector * lanes_; }

  std::vector<Summary> summaries_;
  std::vector<u32> words_;
  u32 lanes_ = 0;
};

}  // namespace lanewise::check
