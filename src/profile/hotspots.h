#pragma once

#include "profile/profile.h"
#include "report/json.h"

namespace lanewise::profile {

/// Executions, by the unit that runs them.
report::Json instruction_mix(const Profile& profile);
/// The wave cycles lost, by cause.
report::Json stall_cycles(const Profile& profile);

/// Each instruction that ran, by address, with its share of the waves' time.
report::Json instruction_rows(const Profile& profile);
/// The same, summed for each source line.
report::Json line_rows(const Profile& profile);

/// The few lines (or, without debug information, instructions) that hold most of `weight`, heaviest first.
report::Json heaviest_places(const Profile& profile, const std::function<double(const Site&)>& weight);

}  // namespace lanewise::profile
