#pragma once

#include <set>

#include "base/settings.h"
#include "report/report.h"

namespace lanewise::profile {

/// The tables that --show asks for. Throws InputError for a name that is not one.
std::set<std::string> chosen_tables(const Settings& settings);

/// A summary that fits one screen, and then `tables`. For several kernels, they are of the one that took longest.
std::string profile_text(const report::Report& report, const std::set<std::string>& tables);

}  // namespace lanewise::profile
