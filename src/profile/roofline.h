#pragma once

#include "profile/profile.h"
#include "report/json.h"

namespace lanewise::profile {

/// The operations of active lanes, for each precision that the kernel used, against each of its peaks.
report::Json true_flops(const Profile& profile);

/// "L2", or what the card's family calls it.
std::string_view level_name(timing::Level level, const target::Target& target);
/// The traffic that arrives at the LDS and at each level of memory that the card has.
report::Json memory_levels(const Profile& profile);

/// From the results of the two above.
report::Json roofline(const report::Json& flops, const report::Json& memory);

}  // namespace lanewise::profile
