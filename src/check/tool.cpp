#include "check/tool.h"

#include <map>

#include "check/nan/origin.h"
#include "check/speculation/speculation.h"

namespace lanewise::check {
namespace {

const char* fix_for(machine::FaultKind kind) {
  switch (kind) {
    case machine::FaultKind::out_of_bounds: return "check the index against the size";
    case machine::FaultKind::misaligned: return "align the data to its size";
    case machine::FaultKind::use_after_free: return "free it only after the last launch that uses it";
    case machine::FaultKind::deadlock: return "make sure that what they wait for can happen while they do";
    default: return nullptr;
  }
}

class CheckTool final : public launch::Tool {
 public:
  explicit CheckTool(const Settings& settings) : filter_(settings) {}

  bool marks_unwritten_memory() const override { return filter_.wants(Kind::uninitialised_read); }

  runtime::DispatchResult run(launch::Launch& launch) override {
    checkers_.clear();
    if (filter_.ignores_kernel(launch.kernel_name())) return Tool::run(launch);
    // Programs delay a stream by seconds, which would take minutes of instructions. But a capture has to repeat.
    launch.dispatch.waits_by_host_time = launch.from_program && !launch.dispatch.on_touch;
    Attempt& attempt = attempts_[launch.dispatch.packet.kernel_object];
    while (attempt.order != Attempt::Order::for_good && Speculation::suits(launch, filter_)) {
      Speculation speculation(launch, filter_, infinities_, attempt);
      if (std::optional<runtime::DispatchResult> result = speculation.run()) {
        checkers_ = speculation.take_checkers();
        launch.dispatch.observer = checkers_[0].get();  // a capture notes that the launch ran as if in order
        return std::move(*result);
      }
    }
    launch.dispatch.observer = checkers_.emplace_back(std::make_unique<Checker>(launch, filter_)).get();
    checkers_[0]->follow_on_from(infinities_);
    return Tool::run(launch);
  }

  std::vector<report::Finding> findings() override {
    return checkers_.empty() ? std::vector<report::Finding>() : checkers_[0]->findings();
  }

  void annotate(const machine::Fault& fault, report::Finding& finding) override {
    const char* fix = fix_for(fault.kind);
    if (checkers_.empty() || !fix) return;
    finding.message += std::string("; ") + fix;
    finding.details["fix"] = fix;
  }

  void end(const launch::Launch& /*launch*/, const runtime::DispatchResult& /*result*/, report::Launch& entry,
           report::Report& report) override {
    if (checkers_.empty()) return;
    entry.details["dropped_lanes"] = checkers_[0]->dropped_lanes();
    entry.details["suppressed"] = checkers_[0]->suppressed();
    for (const auto& checker : checkers_) checker->commit();
    checkers_[0]->warn_of_limits(report);
    checkers_.clear();
  }

 private:
  Filter filter_;
  EarlierInfinities infinities_;
  std::map<u64, Attempt> attempts_;                 // by kernel
  std::vector<std::unique_ptr<Checker>> checkers_;  // of the launch at hand. The first has the findings
};

}  // namespace

std::unique_ptr<launch::Tool> make_tool(const Settings& settings) { return std::make_unique<CheckTool>(settings); }

}  // namespace lanewise::check
