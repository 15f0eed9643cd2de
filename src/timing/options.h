#pragma once

#include "base/types.h"

namespace lanewise::timing {

struct Options {
  bool exact = false;  // time every workgroup
  u32 clock_mhz = 0;   // zero for the card's top clock
  /// As if the same launch had just run: its data starts in L2 or the Infinity Cache, if all of it fits there.
  bool warm = true;
  u64 timeline_waves = 0;  // how many to keep in Result::timeline

  // For diagrams, which are about a few waves and not about how they get there.
  u64 logged_issues = 0;  // how many to keep. If any, workgroups start at once
  bool fetches = true;    // if not, the code is in the instruction cache
  bool one_simd = false;  // every wave goes to the same SIMD
};

}  // namespace lanewise::timing
