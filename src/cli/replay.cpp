#include <fmt/format.h>

#include <algorithm>

#include "cli/work.h"
#include "launch/replay.h"
#include "launch/verifier.h"

namespace lanewise::cli {
namespace {

int replay(const Invocation& invocation, report::Report& report) {
  Settings settings = invocation.settings;
  const std::string& path = file_operand(invocation);
  const launch::Input input = launch::read_capture(path, settings, report);
  launch::Verifier verifier(*input.capture, settings.number("--threads").value_or(1) == 1);
  if (const std::optional<double> seconds = verifier.enough_seconds(); seconds && !settings.has("--timeout"))
    settings.set("--timeout", fmt::to_string(*seconds));
  run_attended(input, settings, &verifier, report);
  return 0;
}

}  // namespace

Command replay_command() {
  OptionGroup results = launch_options();
  results.title = "Results";
  results.options.erase(results.options.begin(), std::ranges::find(results.options, "--save", &Option::name));
  std::erase_if(results.options, [](const Option& option) { return option.name == "--set"; });
  return {
      .name = "replay",
      .summary = "run a captured launch again, and verify that it ends the same",
      .usage = "[OPTIONS] CAPTURE",
      .examples = R"(
# Save a program's launch, then repeat it without the program or ROCm
lanewise run --capture captures --launch 0 -- ./my-program
lanewise replay captures/*.lwcap

# Every tool takes a capture as its FILE
lanewise profile captures/*.lwcap
)",
      .options = {{"The GPU", {{"--gpu", "NAME", "another card that runs the same code; by default the captured one"}}},
                  std::move(results),
                  device_options()},
      .run = replay};
}

}  // namespace lanewise::cli
