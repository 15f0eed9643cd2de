#pragma once

#include <memory>

#include "launch/execute.h"

namespace lanewise::debug {

/// The setting with the path of a spool. A process that the user quits leaves its last launch's report there.
inline constexpr std::string_view kQuitSpool = "quit-spool";

/// `lanewise debug`. A launch that the user quits ends as interrupted; a program ends there and then.
/// Throws InputError for a bad option.
std::unique_ptr<launch::Tool> make_tool(const Settings& settings);

}  // namespace lanewise::debug
