#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "driver/address_space.h"
#include "driver/loaded_code.h"
#include "driver/selection.h"
#include "driver/session.h"
#include "launch/recorder.h"

namespace lanewise::driver {

/// Where a queue's dispatch becomes a launch like any other: it gets a name and an id, goes under the command's tool
/// if it is selected, and enters the session's report. Every queue's thread calls it.
class Launcher {
 public:
  Launcher(Session& session, AddressSpace& addresses, LoadedCode& code);

  bool models_time() const { return tool_ && tool_->models_time(); }
  bool marks_unwritten_memory() const { return tool_ && tool_->marks_unwritten_memory(); }
  bool holds_freed_memory() const { return tool_ && tool_->holds_freed_memory(); }

  struct Outcome {
    std::optional<machine::Fault> fault;
    std::optional<double> modelled_seconds;
  };
  /// Throws InputError for what a card would reject.
  Outcome run(u32 gpu, runtime::Dispatch dispatch, bool xnack);

 private:
  runtime::DispatchResult run_selected(launch::Launch& launch, bool xnack, report::Report& report);
  runtime::DispatchResult run_under(launch::Tool* tool, launch::Launch& launch, bool xnack, report::Report& report);

  Session& session_;
  LoadedCode& code_;
  Selection selection_;
  std::optional<launch::CaptureOptions> capture_;
  std::vector<std::unique_ptr<runtime::Device>> devices_;
  std::unique_ptr<launch::Tool> tool_;  // null for `run`
  std::timed_mutex tool_mutex_;
  u64 pid_;
};

}  // namespace lanewise::driver
