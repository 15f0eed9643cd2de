#pragma once

#include "capture/capture.h"
#include "launch/input.h"
#include "launch/standalone.h"

namespace lanewise::launch {

/// read_input, for nothing but a capture.
Input read_capture(std::string_view path, const Settings& settings, report::Report& report);
/// Makes a capture's kernel the input's only one, and its card the input's, unless --gpu names another. Throws
/// InputError or Unsupported.
void open_capture(Input& input, const Bytes& content, const Settings& settings);

/// The given options, over those that the launch ran with. Throws InputError for one that would make another launch.
Settings replay_settings(const capture::Capture& capture, Settings given, const Tool* tool);

/// Runs a capture once, from fresh memory, then compares as the options ask. Saves and prints if this is the `last`
/// time or it has findings.
void run_capture(const Input& input, const Settings& settings, const runtime::Options& options, Tool* tool,
                 const Controls& controls, bool last, report::Report& report);

/// For `inspect`: adds the report's "capture", and its text, and makes its block and its LDS the defaults in
/// `settings`.
void describe_capture(const Input& input, Settings& settings, report::Report& report);

}  // namespace lanewise::launch
