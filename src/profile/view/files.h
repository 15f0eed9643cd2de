#pragma once

#include "profile/view/column.h"

namespace lanewise::profile {

/// A row for each figure of each launch.
std::string csv(Columns columns);

/// A trace in Chrome's JSON format, which Perfetto opens: the launches end to end, and their timed waves by SIMD.
std::string perfetto_trace(const report::Report& report);

/// One self-contained page.
std::string page(Columns columns);

}  // namespace lanewise::profile
