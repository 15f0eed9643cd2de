#pragma once

// What one memory instruction's addresses cost in the LDS, and in a vector cache.

#include <array>

#include "ir/registers.h"
#include "target/target.h"
#include "target/timing.h"

namespace lanewise::timing {

struct LaneAddresses {
  std::array<u64, ir::kMaxLanes> address;
  LaneMask mask = 0;
  u32 lanes = 0;
  u32 bytes = 0;  // of each lane
};

struct LdsCost {
  u32 cycles = 0;
  u32 conflicts = 0;  // those of `cycles` that a layout without conflicts would save
};

/// Lanes that name the same word share a cycle, except in an atomic.
LdsCost lds_cost(const LaneAddresses& access, bool atomic, u32 banks);

/// The cycles for which an access occupies the vector cache, if it hits.
u32 vector_cache_cycles(const LaneAddresses& access, const target::Target& target);

/// How many different addresses there are, and the most lanes that share one.
struct Spread {
  u32 distinct = 0, deepest = 0;
};
Spread spread(const LaneAddresses& access);

}  // namespace lanewise::timing
