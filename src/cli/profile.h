#pragma once

// What `profile` and `compare` share.

#include "cli/command.h"
#include "profile/view/column.h"

namespace lanewise::cli {

/// Those of the timing model, the files to write, and the baseline.
std::vector<Option> profile_options();

/// Finds a mistake in those options before anything runs, and reads --baseline.
std::vector<profile::Column> prepare_profile(const Settings& settings);

/// Puts each column's baseline before it. With --fail-over, adds a finding to `report` for what is slower than its
/// baseline or, where there are none, than the first column.
void judge(std::vector<profile::Column>& columns, profile::Columns baselines, const Settings& settings,
           report::Report& report);

/// --html and --csv.
void write_views(profile::Columns columns, const Settings& settings);

}  // namespace lanewise::cli
