#include "profile/tool.h"

#include <fmt/core.h>

#include "report/table.h"
#include "timing/timer.h"

namespace lanewise::profile {
namespace {

class Profiler final : public launch::Tool {
 public:
  explicit Profiler(const Settings& settings) : options_(timing::options_from(settings)) {}

  bool models_time() const override { return true; }
  void begin(launch::Launch& launch) override { timer_.emplace(launch.device, launch.dispatch, options_); }

  void end(const launch::Launch& launch, const runtime::DispatchResult& run, report::Launch& entry,
           report::Report& report) override {
    if (run.fault) return;
    const timing::Result time = timer_->finish(run);
    entry.details["timing"] = report::Json::Object{{"cycles", time.cycles},
                                                   {"seconds", time.seconds},
                                                   {"sampled", time.sampled},
                                                   {"validated", time.validated},
                                                   {"overhead_cycles", time.overhead_cycles},
                                                   {"timed_workgroups", time.timed_workgroups}};
    report.text += fmt::format("{}: {} cycles, {} (modelled{})\n", launch.kernel_name(), report::format_count(time.cycles),
                               report::format_seconds(time.seconds), time.sampled ? ", from a sample" : "");
  }

 private:
  timing::Options options_;
  std::optional<timing::Timer> timer_;
};

}  // namespace

std::unique_ptr<launch::Tool> make_tool(const Settings& settings) { return std::make_unique<Profiler>(settings); }

}  // namespace lanewise::profile
