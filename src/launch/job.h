#pragma once

#include "launch/execute.h"
#include "launch/input.h"

namespace lanewise::launch {

/// How whoever runs a job stays in touch with it.
struct Controls {
  const std::atomic<bool>* interrupt = nullptr;
  std::function<void(u64 finished, u64 total)> on_progress;
};

/// Runs a kernel or a snippet as the launch options say, under `tool` unless that is null: makes the device and the
/// arguments, launches (with --repeat, until a seed fails), then compares, saves and prints. Throws InputError.
void run_job(const Input& input, const Settings& settings, Tool* tool, report::Report& report,
             const Controls& controls = {});

}  // namespace lanewise::launch
