#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.h"
#include "report/report.h"

namespace lanewise::cli {

struct Option {
  std::string_view name;   // "--gpu", or "-D"
  std::string_view value;  // its placeholder in the help; empty for a flag
  std::string_view help;
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

/// A parsed command line.
struct Invocation {
  std::string_view command;
  Settings settings;
  std::vector<std::string> operands;                // such as FILE
  std::optional<std::vector<std::string>> program;  // what follows "--"
};

/// A command fills the report. Printing it, --json and the exit status are the same for all.
struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view usage;     // what follows the name, a line for each form
  std::string_view examples;  // lines of comments and whole commands
  std::vector<OptionGroup> options;
  std::size_t max_operands = 1;
  bool takes_program = false;
  /// Returns a program's own status, else zero. Throws InputError or Unsupported.
  int (*run)(const Invocation& invocation, report::Report& report) = nullptr;
};

/// In the order of the help. Each is defined in the file of its name.
std::span<const Command> commands();

/// `arguments` are those after the command's name. Throws InputError.
Invocation parse(const Command& command, std::span<const std::string> arguments);

std::string help(const Command& command);
std::string overall_help();

}  // namespace lanewise::cli
