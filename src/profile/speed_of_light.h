#pragma once

#include "profile/counters.h"
#include "report/json.h"

namespace lanewise::profile {

/// The "System Speed-of-Light" rows of AMD's profiler: gfx115x's for all of RDNA, and CDNA's for GCN too.
report::Json speed_of_light(const Profile& profile, const Counters& counters, bool with_formulas);

}  // namespace lanewise::profile
