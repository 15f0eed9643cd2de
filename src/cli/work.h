#pragma once

#include "cli/options.h"
#include "launch/job.h"

namespace lanewise::cli {

/// A command that runs WORK, a file or a program, under the tool that tools::make_tool gives for its name.
Command work_command(std::string_view name, std::string_view summary, std::string_view examples, OptionGroup own = {});
/// Such a command's `run`.
int run_work(const Invocation& invocation, report::Report& report);

/// The operand. Throws InputError if there is none.
const std::string& file_operand(const Invocation& invocation);
/// launch::run_job, with Ctrl-C and a line of progress.
void run_attended(const launch::Input& input, const Settings& settings, launch::Tool* tool, report::Report& report);

}  // namespace lanewise::cli
