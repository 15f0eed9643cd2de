#pragma once

#include "profile/profile.h"
#include "report/json.h"

namespace lanewise::profile {

/// The bottleneck in plain words, with its evidence, what to change and where, and any other flaws.
report::Json verdict(const Profile& profile);

}  // namespace lanewise::profile
