#pragma once

#include "cli/command.h"

// The options that several commands share.
namespace lanewise::cli {

/// What launch::read_input uses.
OptionGroup input_options();
/// What launch::device_options uses.
OptionGroup device_options();
/// What launch::run_job uses.
OptionGroup launch_options();
OptionGroup program_options();
OptionGroup capture_options();

}  // namespace lanewise::cli
