#include "cli/work.h"

#include <unistd.h>

#include <chrono>
#include <csignal>

#include "base/error.h"
#include "cli/program.h"
#include "launch/recorder.h"
#include "report/table.h"
#include "tools/tools.h"

namespace lanewise::cli {
namespace {

std::atomic<bool> interrupted;

/// While it lives, the first Ctrl-C stops the launch and a second ends the process.
class InterruptHandler {
 public:
  InterruptHandler() {
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = true; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, &previous_);
  }
  InterruptHandler(const InterruptHandler&) = delete;
  InterruptHandler& operator=(const InterruptHandler&) = delete;
  ~InterruptHandler() { sigaction(SIGINT, &previous_, nullptr); }

 private:
  struct sigaction previous_{};
};

/// Appears on a terminal once a run has lasted a second.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) std::fputs("\r\033[K", stderr);
  }

  void show(u64 finished, u64 total) {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    if (seconds < 1 || total == 0) return;
    const double share = static_cast<double>(finished) / static_cast<double>(total);
    const std::string line = fmt::format("\r{:.0f}%: {} of {} workgroups in {:.0f} s\033[K", 100 * share,
                                         report::format_count(finished), report::format_count(total), seconds);
    std::fputs(line.c_str(), stderr);
    shown_ = true;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shown_ = false;
};

std::optional<std::string_view> first_given(const Settings& settings, const OptionGroup& group) {
  for (const Option& option : group.options) {
    if (option.name != "--kernel" && settings.has(option.name)) return option.name;
  }
  return std::nullopt;
}

void reject_group(const Settings& settings, const OptionGroup& group, std::string_view why) {
  if (const auto name = first_given(settings, group)) throw InputError("{} {}", *name, why);
}

OptionGroup capture_options() {
  return {"Capture",
          {{"--capture", "FOLDER", "save each selected launch there, with its memory, for `lanewise replay`"},
           {"--capture-on", "launch|finding", "with finding, only those that fault or have a finding"}}};
}

}  // namespace

OptionGroup input_options() {
  return {"The GPU and the source",
          {{"--gpu", "NAME",
            "a card (mi300x), a target (gfx1100), a generation (rdna3.5) or a .toml file;\nby default LANEWISE_GPU, "
            "else the code's own target, else gfx1100"},
           {"--wave-size", "32|64", "on RDNA, for source and snippets"},
           {"--language", "assembly|opencl|hip|llvm", "where the file's name does not say"},
           {"-D", "NAME[=VALUE]", "define a macro"},
           {"-I", "FOLDER", "look there for included files"},
           {"-O", "LEVEL", "optimise at this level; by default 2"},
           {"-g", "", "keep all debug information; source lines are always kept"},
           {"--compiler-flag", "FLAG", "pass it to clang, as in --compiler-flag=-ffast-math"},
           {"--triton-metadata", "FILE", "the .json of a kernel that Triton compiled, if it is not beside the code"},
           {"--compile-timeout", "SECONDS", "stop a compiler after this; by default 600, or 60 to assemble"}}};
}

OptionGroup device_options() {
  return {"Execution",
          {{"--engine", "auto|jit|interpreter", "auto, the default, takes whichever finishes sooner"},
           {"--threads", "N", "host threads; by default all that the process may use"},
           {"--host-cpu", "NAME", "generate code for this CPU, such as haswell"},
           {"--no-cache", "", "neither read nor write compiled kernels on disk"},
           {"--memory", "SIZE", "the most device memory that may be allocated, such as 8G"},
           {"--bounds", "exact|page", "with page, an access past an allocation but in its last page is no fault"},
           {"--timeout", "SECONDS", "stop a launch that runs longer, and say where its waves are"},
           {"--shuffle", "SEED", "vary the order of waves, repeatably"},
           {"--repeat", "N", "try N seeds, and name the first that fails"}}};
}

OptionGroup launch_options() {
  return {"Launch",
          {{"--kernel", "NAME", "mangled or plain; with a program, a glob of those to look at"},
           {"--grid", "X[,Y[,Z]]", "in workgroups; by default 1"},
           {"--global-size", "X[,Y[,Z]]", "in work-items instead, which allows partial workgroups"},
           {"--block", "X[,Y[,Z]]", "work-items in a workgroup; by default the required size, else one wave"},
           {"--dynamic-lds", "BYTES", "LDS beyond the kernel's own"},
           {"--stack-size", "BYTES", "scratch for each lane beyond the kernel's own, for recursion"},
           {"--arg", "[NAME=]VALUE",
            "one for each explicit argument, in order:\n  a scalar      f32:2.5  u32:7  i64:-1\n  a file        @x.npy "
            " @a.bin:bf16:64x64\n"
            "  a new buffer  zeros:f32:1024  empty:f32:64x64  iota:u32:64  random:f16:8\n  a pointer     null  x+256  "
            "local:1024\n"
            "  a structure   {u32:4,@a.npy}  bytes:@args.bin"},
           {"--save", "ARG=FILE", "afterwards, write a buffer (by name or position) as .npy, or raw as .bin"},
           {"--print", "ARG", "afterwards, print a buffer"},
           {"--expect", "ARG=FILE", "afterwards, compare a buffer with a file"},
           {"--rtol", "X", "the relative error that --expect allows; by default none"},
           {"--atol", "X", "the absolute error, likewise"},
           {"--set", "REG=VALUE", "for a snippet: s0=5  v1=f32:2.5  v0=lane  v2=7,8,9  exec=0xff  s[0:1]=@x.npy"}}};
}

OptionGroup program_options() {
  return {"With a program",
          {{"--launch", "N[-M]", "the launches to look at"},
           {"--gpu-count", "N", "how many such GPUs it sees"},
           {"--error-exitcode", "N", "the status when the program gives 0 but there are findings; by default 1"}}};
}

Command work_command(std::string_view name, std::string_view summary, std::string_view examples, OptionGroup own) {
  Command command{name,
                  summary,
                  "[OPTIONS] FILE\n[OPTIONS] -- PROGRAM [ARG...]",
                  examples,
                  {input_options(), launch_options(), device_options(), program_options(), capture_options()},
                  1,
                  true,
                  run_work};
  if (!own.options.empty()) command.options.insert(command.options.begin(), std::move(own));
  return command;
}

const std::string& file_operand(const Invocation& invocation) {
  if (!invocation.operands.empty()) return invocation.operands[0];
  throw InputError("{0} needs a FILE, or - for standard input; see `lanewise {0} --help`", invocation.command);
}

void run_attended(const launch::Input& input, const Settings& settings, launch::Tool* tool, report::Report& report) {
  const InterruptHandler handler;
  ProgressLine progress;
  launch::Controls controls{&interrupted};
  if (isatty(STDERR_FILENO)) controls.on_progress = [&](u64 finished, u64 total) { progress.show(finished, total); };
  launch::run_job(input, settings, tool, report, controls);
}

int run_work(const Invocation& invocation, report::Report& report) {
  const Settings& settings = invocation.settings;
  // Made first, so that a mistake in its options shows before anything is compiled or started.
  const std::unique_ptr<launch::Tool> tool = tools::make_tool(invocation.command, settings);
  launch::device_options(settings);
  launch::CaptureOptions::from(settings);
  if (invocation.program && invocation.operands.empty()) {
    if (invocation.program->empty()) throw InputError("'--' needs a program after it");
    reject_group(settings, launch_options(), "is for a FILE; a program makes its own launches");
    return run_program(invocation, report);
  }
  const launch::Input input = launch::read_input(file_operand(invocation), settings, report);
  // Options for a launch pick a kernel out of source that also has a `main`.
  if (!input.program.view.empty() && !first_given(settings, launch_options())) {
    return run_built_program(invocation, input, report);
  }
  if (invocation.program) throw InputError("give either a FILE or a program, not both");
  reject_group(settings, program_options(), "is for a program, which follows '--'");
  run_attended(input, settings, tool.get(), report);
  return 0;
}

}  // namespace lanewise::cli
