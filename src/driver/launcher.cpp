#include "driver/launcher.h"

#include <unistd.h>

#include <chrono>

#include "tools/tools.h"

namespace lanewise::driver {
namespace {

constexpr std::chrono::seconds kWaitForTool{5};

bool is_users(const object::Kernel* kernel) {
  return kernel && kernel->role == object::Kernel::Role::normal && !kernel->name.starts_with("__amd_rocclr_");
}

}  // namespace

Launcher::Launcher(Session& session, AddressSpace& addresses, LoadedCode& code)
    : session_(session),
      code_(code),
      selection_(session.settings()),
      tool_(tools::make_tool(session.command(), session.settings())),
      pid_(getpid()) {
  const runtime::Options options = launch::device_options(session.settings());
  for (u32 gpu = 0; gpu < session.gpu_count(); gpu++) {
    devices_.push_back(std::make_unique<runtime::Device>(session.gpu(), options, addresses.memory(gpu)));
  }
}

runtime::DispatchResult Launcher::run_under_tool(launch::Launch& launch, report::Report& report) {
  // A tool sees one launch at a time, but the launch that has it may be waiting for this one.
  std::unique_lock lock(tool_mutex_, kWaitForTool);
  if (!lock && tool_->is_interactive()) lock.lock();
  if (lock) return launch::execute(launch, tool_.get(), report);
  return launch::execute(launch, tools::make_tool(session_.command(), session_.settings()).get(), report);
}

Launcher::Outcome Launcher::run(u32 gpu, runtime::Dispatch dispatch) {
  const u64 descriptor = dispatch.packet.kernel_object;
  const std::optional<launch::Module> module = code_.at(descriptor);
  launch::Launch launch{.device = *devices_[gpu], .dispatch = std::move(dispatch), .from_program = true};
  launch.has_program_memory = true;
  if (module) {
    launch.module = &*module;
    launch.kernel = module->code->kernel_at_descriptor(descriptor - module->base);
    launch.dispatch.target = &module->code->target();
  }
  const bool users = is_users(launch.kernel);
  if (users) launch.id = session_.next_launch_id();
  const bool selected = users && selection_.has(launch.id, *launch.kernel);

  report::Report report;
  runtime::DispatchResult result =
      selected && tool_ ? run_under_tool(launch, report) : launch::execute(launch, nullptr, report);
  if (result.fault && result.fault->kind == machine::FaultKind::interrupted) report.findings.clear();
  Outcome outcome{std::move(result.fault)};
  if (!selected && report.findings.empty()) return outcome;

  if (users) {
    report::Launch& entry = report.launches->back();
    entry.pid = pid_;
    if (devices_.size() > 1) entry.details["device"] = gpu;
    if (entry.details.has("timing")) outcome.modelled_seconds = entry.details.at("timing").at("seconds").real();
  } else {
    report.launches.reset();
    for (report::Finding& finding : report.findings) finding.launch.reset();
  }
  if (tool_ || session_.lists_launches() || !report.findings.empty()) session_.add(report, outcome.fault.has_value());
  return outcome;
}

}  // namespace lanewise::driver
