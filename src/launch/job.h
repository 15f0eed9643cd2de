#pragma once

#include "launch/input.h"
#include "launch/standalone.h"

namespace lanewise::launch {

/// Runs a kernel or a snippet as the launch options say, under `tool` unless that is null: makes the device and the
/// arguments, launches (with --repeat, until a seed fails), then compares, saves and prints. Throws InputError.
void run_job(const Input& input, const Settings& given, Tool* tool, report::Report& report,
             const Controls& controls = {});

}  // namespace lanewise::launch
