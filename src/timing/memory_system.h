#pragma once

#include <vector>

#include "timing/cache.h"
#include "timing/card.h"
#include "timing/followers.h"

namespace lanewise::timing {

/// What a level holds of the launch's data.
struct Residence {
  bool fits = false;      // all of it, so nothing is evicted
  double cold_share = 1;  // if so, the share of the lines that miss when they are first asked for
};

/// The caches and DRAM. Times are when a request leaves its unit, and when the data is back in that unit's own cache.
class MemorySystem {
 public:
  /// Who asks, and who follows.
  struct Source {
    u32 processor, cu;  // the CU within the processor
    const Op& op;
    const Followers& followers;
  };
  struct Reply {
    u64 time = 0;
    u32 misses = 0;  // in the first cache
  };

  MemorySystem(const Card& card, const Recording& recording, Residence l2, Residence infinity);

  /// No later request is earlier than this.
  void advance(u64 now) { now_ = now; }

  u64 fetch(u32 processor, u32 cu, Sector code, u64 time);
  Reply scalar(const Source& source, const RecordedAccess& access, u64 time);
  Reply vector(const Source& source, const RecordedAccess& access, u64 time);

  /// When the last write has gone as far as it must.
  u64 drained() const;
  /// Followers' requests are included from graphics_l1 down. Utilisation is in busy cycles of one channel.
  std::array<Traffic, kLevels> traffic() const;

 private:
  Traffic& at(Level level) { return traffic_[static_cast<u32>(level)]; }
  u32 first_cache(u32 processor, u32 cu, u32 shared_by) const;
  u64 request(const Source& source, Sector sector, u32 bytes, u32 depth, u64 time);
  u64 read_shared(u32 position, Sector sector, u32 bytes, u64 time);
  u64 access_l2(u32 position, Sector sector, Request kind, double cycles, u32 bytes, u64 time);
  u64 access_fabric(u32 line, bool writes, u64 time);
  u64 access_dram(bool writes, u64 time);

  const Card& card_;
  const target::Timing& timing_;
  Residence in_l2_, in_infinity_;
  u32 arrays_, channels_per_die_;
  u32 line_shift_, l2_line_shift_;  // from sectors to lines
  u64 infinity_latency_, dram_latency_;
  double infinity_cycles_, dram_cycles_;  // for a line

  Caches instruction_, scalar_, vector_, graphics_l1_, l2_, infinity_;
  std::vector<Channel> array_channels_, l2_channels_;
  Channel infinity_channel_, dram_channel_;
  std::array<Traffic, kLevels> traffic_{};
  u64 now_ = 0;
  Sector unused_;  // from here on, for followers' own data
};

}  // namespace lanewise::timing
