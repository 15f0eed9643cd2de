#pragma once

#include <bit>

#include "base/types.h"

namespace lanewise {

constexpr LaneMask lane_bit(u32 lane) { return LaneMask{1} << lane; }

/// Lowest first.
template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(LaneMask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<u32>(std::countr_zero(lanes)));
}

}  // namespace lanewise
