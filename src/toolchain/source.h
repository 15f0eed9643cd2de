#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "target/target.h"

namespace lanewise::toolchain {

/// Text to compile or assemble.
struct Source {
  std::string name;  // its path, for messages, debug information and the files that it includes
  std::string text;
};

struct BuildOptions {
  const target::Target* target = nullptr;
  std::string features;              // ":xnack-", as written after a target's name
  u32 wave_size = 0;                 // zero for the target's usual one
  std::vector<std::string> defines;  // NAME or NAME=VALUE
  std::vector<std::string> include_folders;
  std::string optimisation;  // what follows -O; empty for the language's usual level
  bool debug_info = false;   // all of it; source lines are kept in any case
  std::vector<std::string> compiler_flags;
  std::optional<double> timeout_seconds;  // for each run of a compiler or of the assembler

  ProcessLimits compiler_limits() const { return {timeout_seconds.value_or(600), u64{32} << 30}; }
  ProcessLimits assembler_limits() const { return {timeout_seconds.value_or(60), u64{2} << 30}; }
  u32 lanes() const { return wave_size ? wave_size : target->default_wave_size(); }
};

/// What a compiler or the assembler had to say about input that it accepted.
using Warnings = std::vector<std::string>;

}  // namespace lanewise::toolchain
