#pragma once

#include <memory>

#include "launch/execute.h"

namespace lanewise::profile {

/// Throws InputError for a bad option.
std::unique_ptr<launch::Tool> make_tool(const Settings& settings);

}  // namespace lanewise::profile
