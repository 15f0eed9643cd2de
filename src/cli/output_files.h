#pragma once

#include "cli/command.h"

namespace lanewise::cli {

/// Refuses, before any work, a file that cannot be written, or that would replace an input or another output. A buffer
/// may be saved over an argument's array, and a report over its baseline.
void check_outputs(const Invocation& invocation);

}  // namespace lanewise::cli
