#pragma once

#include <span>
#include <string>

#include "base/settings.h"
#include "launch/module.h"
#include "report/report.h"
#include "runtime/device.h"

namespace lanewise::machine {
class UnwrittenMemory;
}

namespace lanewise::launch {

class Lineage;
class UndefinedResults;
struct Footprint;

struct AddressRange {
  u64 address = 0, size = 0;

  bool holds(u64 at) const { return at - address < size; }
};

/// A launch that is ready to run, and what is known about it. It looks the same from a file as from a program.
struct Launch {
  runtime::Device& device;
  runtime::Dispatch dispatch;
  u64 id = 0;
  /// Null for code that came without a code object.
  const Module* module = nullptr;
  const object::Kernel* kernel = nullptr;
  /// Bare instructions: all registers start with a value, and the last instruction is an s_endpgm that was implied.
  bool snippet = false;
  /// Memory that has never been given a value, such as `empty:` buffers.
  std::span<const AddressRange> uninitialised;
  /// The same for memory that outlives the launch, where that is tracked.
  machine::UnwrittenMemory* unwritten = nullptr;
  /// What gave a program's memory its values before this launch, where that is tracked.
  const Lineage* lineage = nullptr;
  /// If it is given, `check` fills it in.
  Footprint* footprint = nullptr;
  /// If it is given, `check` follows those of earlier launches, and adds this one's.
  UndefinedResults* undefined_results = nullptr;
  /// It is a program's, so the host and other launches may write to memory while it runs.
  bool from_program = false;
  /// A program's runtime laid its memory out, now or before it was captured.
  bool has_program_memory = false;
  /// Its program has turned on XNACK, so an instruction that meets a page fault is replayed.
  bool has_xnack = false;
  /// Its results will be saved, compared or captured, so it must go on even if nobody reads the tool's output.
  bool must_finish = false;

  std::string kernel_name() const;
  /// All zero if it is not in memory. The device then refuses the launch.
  target::KernelDescriptor descriptor() const;
  /// In workgroups, partial ones included.
  Dim3 grid() const;
  Dim3 block() const;

  /// Turns a device address into the code object's, with its function and its source line.
  report::Location locate(const machine::Place& place) const;
  /// An error of this launch.
  report::Finding finding(std::string_view kind, std::string message, const machine::Place& place) const;
};

/// What a command such as `check` or `profile` adds to running: it watches each selected launch, and reports on it.
/// A tool sees one launch at a time.
class Tool {
 public:
  virtual ~Tool() = default;

  /// Whether a program's launches need to know which device memory is `unwritten`.
  virtual bool marks_unwritten_memory() const { return false; }
  /// Whether it gives each entry a profile. A program's events then report that time, and no other.
  virtual bool models_time() const { return false; }
  /// Whether it waits for a person. A program's other queues then wait their turn however long that takes.
  virtual bool is_interactive() const { return false; }

  /// Sets `launch.dispatch.observer`, or changes the dispatch in any other way.
  virtual void begin(Launch& /*launch*/) {}
  /// Runs the launch. A tool may run it another way, or more than once.
  virtual runtime::DispatchResult run(Launch& launch) { return launch.device.dispatch(launch.dispatch); }
  /// What it found while the launch ran.
  virtual std::vector<report::Finding> findings() { return {}; }
  /// May add to the finding for the fault that ended the launch.
  virtual void annotate(const machine::Fault& /*fault*/, report::Finding& /*finding*/) {}
  /// Also after a fault. The findings are in `report` by now, and `entry` is the launch's own part of it.
  virtual void end(const Launch& /*launch*/, const runtime::DispatchResult& /*result*/, report::Launch& /*entry*/,
                   report::Report& /*report*/) {}
};

/// Runs a launch, under `tool` unless that is null, and adds it to `report` with the tool's findings. A fault ends the
/// launch, so its finding comes after those.
runtime::DispatchResult execute(Launch& launch, Tool* tool, report::Report& report);

}  // namespace lanewise::launch
