#pragma once

#include <memory>

#include "launch/execute.h"

namespace lanewise::trace {

/// Settings that the command line adds for the tool, which may run in another process: the paths of the spools that
/// take the report's steps and the page's launches.
inline constexpr std::string_view kStepsSpool = "steps-spool", kPageSpool = "page-spool";

/// `lanewise trace`. It prints each step as it happens. Throws InputError for a bad option.
std::unique_ptr<launch::Tool> make_tool(const Settings& settings);

}  // namespace lanewise::trace
