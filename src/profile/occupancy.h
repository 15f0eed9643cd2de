#pragma once

#include "profile/profile.h"
#include "report/json.h"

namespace lanewise::profile {

/// target::Occupancy::limit, or "snippet".
std::string_view limit_of(const Profile& profile);
/// That in words, such as "VGPRs".
std::string limit_name(std::string_view limit);

/// The mean number of waves on a SIMD while its compute unit has any.
double achieved_waves_per_simd(const Profile& profile);

/// The least change that fits more waves: "8 fewer VGPRs: 10 waves a SIMD". Empty if there is none.
std::string occupancy_advice(const Profile& profile);

report::Json occupancy_json(const Profile& profile);

}  // namespace lanewise::profile
