#pragma once

#include <memory>

#include "base/settings.h"
#include "launch/execute.h"

namespace lanewise::check {

/// `lanewise check`. Throws InputError for a bad filter.
std::unique_ptr<launch::Tool> make_tool(const Settings& settings);

}  // namespace lanewise::check
