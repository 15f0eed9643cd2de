#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/types.h"

namespace lanewise {

/// The path of an executable: `name` itself if it has a slash, else the first match on PATH.
std::optional<std::string> find_program(std::string_view name);

struct ProcessResult {
  int status = 0;      // as a shell gives it: 128 more than the signal, if one ended the process
  std::string output;  // standard output and standard error together, cut at a few megabytes
};

/// Runs a program to its end, with no shell and no input. Throws InputError if it cannot be started.
ProcessResult run_process(std::span<const std::string> command);

struct ProcessLimits {
  u32 cpu_seconds;
  u64 memory_bytes;  // beyond what the process has already
};

/// Calls `work` in a copy of this process, so that code which aborts or runs away on bad input takes only the copy
/// down. Returns what it returns, and throws the InputError or Unsupported that it throws. If it dies, throws an
/// InputError that begins with `subject`.
std::string run_isolated(std::string_view subject, ProcessLimits limits, const std::function<std::string()>& work);

}  // namespace lanewise
