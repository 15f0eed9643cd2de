#include "cli/work.h"
#include "trace/page.h"
#include "trace/tool.h"

namespace lanewise::cli {
namespace {

int run_trace(const Invocation& invocation, report::Report& report) {
  Invocation spooled = invocation;
  if (invocation.settings.has("--json")) {
    report.long_list = {"steps", std::make_shared<Spool>()};
    spooled.settings.set(trace::kStepsSpool, report.long_list->items->path());
  }
  const std::optional<std::string> page = invocation.settings.text("--html");
  if (!page) return run_work(spooled, report);

  const Spool launches;
  spooled.settings.set(trace::kPageSpool, launches.path());
  const int status = run_work(spooled, report);
  write_file(*page, [&](const Sink& sink) { trace::write_page(launches, sink); });
  return status;
}

}  // namespace

Command trace_command() {
  Command command = work_command("trace", "run, and show what each instruction did", R"(
# Follow the last wave of a launch, with a sentence for each step
lanewise trace examples/saxpy.cl --gpu mi300x --grid 2 --workgroup 1 --explain \
    --arg zeros:f32:100 --arg iota:f32:100 --arg f32:2.5 --arg u32:100

# Watch two lanes of a snippet
echo 'v_mul_u32_u24 v1, v0, v0' | lanewise trace - --set v0=lane --lane 3,30

# One launch of a HIP program, as a page
lanewise trace --kernel reduce --launch 1 --html trace.html -- ./my-program
)",
                                 {"Trace",
                                  {{"--workgroup", "X[,Y[,Z]]", "the workgroup to show, or all; by default the first"},
                                   {"--wave", "N", "the wave to show within it, or all; by default 0"},
                                   {"--lane", "LIST", "show these lanes only, each in full: 5 or 0-3,8"},
                                   {"--explain", "", "add a plain sentence to each step"},
                                   {"--max-steps", "N", "show no more; by default all, and 5000 on a page"},
                                   {"--html", "FILE", "also write the trace as one self-contained page"}}});
  command.run = run_trace;
  return command;
}

}  // namespace lanewise::cli
