#include "driver/launcher.h"

#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/text.h"
#include "driver/blit_observer.h"
#include "driver/check/program_check.h"
#include "driver/program_timing.h"
#include "profile/tool.h"
#include "report/profile.h"

namespace lanewise::driver {
namespace {

bool is_users(const object::Kernel* kernel) {
  return kernel && kernel->role == object::Kernel::Role::normal && !kernel->name.starts_with("__amd_rocclr_");
}

}  // namespace

Launcher::Launcher(session::Session& session, AddressSpace& addresses, LoadedCode& code, ProgramCheck* check,
                   ProgramTiming* timing)
    : session_(session),
      code_(code),
      selection_(session.settings()),
      capture_(capture::Request::from(session.settings())),
      tools_(session),
      check_(check),
      timing_(timing),
      pid_(getpid()) {
  const runtime::Options options = launch::device_options(session.settings());
  for (u32 gpu = 0; gpu < session.gpu_count(); gpu++) {
    devices_.push_back(std::make_unique<runtime::Device>(session.gpu(), options, addresses.memory(gpu)));
  }
}

void Launcher::note_new_memory(std::span<std::byte> bytes, const std::shared_ptr<const void>& owner, bool is_private) {
  if (lineage()) lineage_.forget(bytes);
  if (!unwritten()) return;
  // Each marked page of shared memory takes the host's memory, whether or not it is ever used.
  if (!is_private && bytes.size() > host_memory_bytes() / 8) {
    return session_.warn(
        fmt::format("a shareable buffer of {} is too large to track on this host, so reads of its "
                    "unwritten bytes may have been missed",
                    format_bytes(bytes.size())));
  }
  machine::mark_unwritten({bytes.data(), round_up(bytes.size(), machine::kPageBytes)}, is_private);
  unwritten_.track(bytes, owner);
}

runtime::DispatchResult Launcher::run_selected(launch::Launch& launch, u32 gpu, const Operation* operation,
                                               report::Report& report) {
  ToolPool::Turn turn(tools_);
  if (auto* profiler = dynamic_cast<profile::Tool*>(turn.tool()))
    profiler->note_transfers(launch.device, timing_->take_transfers(operation, gpu));
  launch.dispatch.on_stall = [&turn, tell_queue = launch.dispatch.on_stall] {
    turn.note_stall();
    if (tell_queue) tell_queue();
  };
  std::optional<capture::Request> request = capture_;
  if (request) request->trusts_host_memory = !launch.has_xnack;
  std::optional<runtime::DispatchResult> result;
  try {
    with_capture(request, launch, turn.tool(), report,
                 [&](launch::Tool* tool) { result = execute(launch, tool, report); });
  } catch (const InputError& error) {
    if (!result) throw;
    session_.add(report, true);  // the launch ran, and only its capture failed
    session_.fail(error.what());
  }
  return std::move(*result);
}

Launcher::Outcome Launcher::run(u32 gpu, runtime::Dispatch dispatch, bool xnack, bool on_programs_queue) {
  const machine::Memory& memory = devices_[gpu]->memory();
  std::optional<launch::Module> module;
  if (!dispatch.registers) module = code_.at(dispatch.packet.kernel_object, memory);
  if (module && !module->code->kernel_at_descriptor(dispatch.packet.kernel_object - module->base)) module.reset();
  if (!module && (on_programs_queue || dispatch.registers))
    module = code_.wrap(dispatch, memory, *session_.gpu().target);
  const u64 descriptor = dispatch.packet.kernel_object;
  launch::Launch launch{.device = *devices_[gpu], .dispatch = std::move(dispatch), .from_program = true};
  launch.has_program_memory = true;
  launch.has_xnack = xnack;
  launch.unwritten = unwritten();
  if (module) {
    launch.module = &*module;
    launch.kernel = module->code->kernel_at_descriptor(descriptor - module->base);
    launch.dispatch.target = &module->code->target();
  }
  const bool users = is_users(launch.kernel);
  if (users) launch.id = session_.next_launch_id();
  const bool selected = users && selection_.has(launch.id, *launch.kernel);

  launch.lineage = lineage();
  std::optional<launch::Lineage::Watch> watch;
  if (users && lineage()) watch.emplace(lineage_, launch);
  BlitObserver blit_observer(launch, lineage());
  if (!users && (lineage() || (launch.unwritten && BlitObserver::is_needed(launch))))
    launch.dispatch.observer = &blit_observer;

  launch::Footprint footprint;
  if (check_) {
    launch.footprint = &footprint;
    launch.undefined_results = &check_->undefined_results();
  }

  const std::shared_ptr<const Operation> operation = timing_ && users ? timing_->operation_of(launch) : nullptr;
  report::Report report;
  runtime::DispatchResult result =
      selected ? run_selected(launch, gpu, operation.get(), report) : launch::execute(launch, nullptr, report);
  if (timing_ && users) timing_->on_launch_end(operation, report.launches->back());
  if (result.fault && result.fault->kind == machine::FaultKind::interrupted) report.findings.clear();
  if (check_ && users) check_->on_launch_end(launch, footprint, report, result.fault.has_value());
  Outcome outcome{std::move(result.fault)};
  if (!selected && report.findings.empty()) return outcome;

  if (users) {
    report::Launch& entry = report.launches->back();
    entry.pid = pid_;
    if (devices_.size() > 1) entry.details["device"] = gpu;
    if (entry.profile) outcome.modelled_seconds = entry.profile->timing.seconds;
  } else {
    report.launches.reset();
    for (report::Finding& finding : report.findings) finding.launch.reset();
  }
  if (tool_ || !report.text.empty() || session_.lists_launches() || !report.findings.empty())
    session_.add(report, outcome.fault.has_value());
  return outcome;
}

}  // namespace lanewise::driver
