#pragma once

#include <span>

#include "base/lane_mask.h"
#include "check/addresses.h"

namespace lanewise::check {

using machine::Area;

inline constexpr u64 kLineBytes = 64;

/// The bytes that a load, store or atomic is about to touch in one area. LDS starts at zero, and so does scratch, where
/// one lane's bytes follow another's.
struct Touch {
  ir::Op op;
  const ir::Access& detail;
  Area area;
  u32 bytes;       // for each lane
  LaneMask lanes;  // lane 0 stands for a scalar access
  u32 wave_lanes;
  Extent extent{};
  /// By lane. Null for a machine::LinearAccess, which has runs and strides instead.
  const u64* addresses = nullptr;
  std::span<const ByteRange> runs{};
  std::span<const u64> strides{};

  bool writes() const { return op != ir::Op::load; }

  /// Calls `visit(range)` for ranges that together are just these bytes. They may overlap.
  template <class Visit>
  [[gnu::always_inline]] void for_each_run(Visit visit) const {
    if (extent.is_dense) return visit(ByteRange(extent));
    addresses ? for_each_run_of_lanes(visit) : for_each_repeated_run(visit);
  }

  /// Calls `visit(address, bits)` for lines of memory, with a bit for each byte. A line may come more than once.
  template <class Visit>
  [[gnu::always_inline]] void for_each_line(Visit visit) const {
    u64 line = extent.first / kLineBytes, bits = 0;
    const auto turn_to = [&](u64 next) __attribute__((always_inline)) {
      if (bits != 0) visit(line * kLineBytes, bits);
      line = next;
      bits = 0;
    };
    for_each_run([&](const ByteRange& run) __attribute__((always_inline)) {
      if (run.first / kLineBytes != line) turn_to(run.first / kLineBytes);
      u64 more = ~u64{0} << run.first % kLineBytes;
      for (; line < (run.end - 1) / kLineBytes; more = ~u64{0}) {
        bits |= more;
        turn_to(line + 1);
      }
      bits |= more & ~u64{0} >> -run.end % kLineBytes;
    });
    turn_to(0);
  }

 private:
  template <class Visit>
  [[gnu::always_inline]] void for_each_run_of_lanes(Visit visit) const {
    const u64 leader = addresses[std::countr_zero(lanes)];
    ByteRange run{leader, leader};
    for_each_lane(lanes, [&](u32 lane) __attribute__((always_inline)) {
      const u64 address = addresses[lane];
      if (address - run.first > run.size()) {
        visit(run);
        run = {address, address};
      }
      run.end = std::max(run.end, __builtin_elementwise_add_sat(address, u64{bytes}));
    });
    visit(run);
  }

  template <class Visit>
  [[gnu::always_inline]] void for_each_repeated_run(Visit visit) const {
    for (u64 subset = 0; subset < u64{1} << strides.size(); ++subset) {
      u64 origin = extent.first - runs[0].first;
      for_each_lane(subset, [&](u32 k) { origin += strides[k]; });
      for (const ByteRange& run : runs) visit(ByteRange{origin + run.first, origin + run.end});
    }
  }
};

}  // namespace lanewise::check
