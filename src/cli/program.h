#pragma once

#include "cli/command.h"
#include "launch/input.h"

// Both fill the report, and return the program's status.
namespace lanewise::cli {

/// `-- PROGRAM [ARG...]`.
int run_program(const Invocation& invocation, report::Report& report);
/// HIP source with a `main`. What follows "--" are its arguments.
int run_built_program(const Invocation& invocation, const launch::Input& input, report::Report& report);

}  // namespace lanewise::cli
