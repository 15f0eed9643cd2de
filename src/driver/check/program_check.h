#pragma once

#include "driver/check/host_races.h"
#include "driver/check/vacant_memory.h"
#include "driver/check/workspaces.h"

namespace lanewise::driver {

/// The part of `lanewise check` that looks at a whole program, and not at one launch. Any thread may use it.
class ProgramCheck final : public ProgramObserver {
 public:
  explicit ProgramCheck(Process& process);

  /// Every launch of the program's comes here when it ends, with its findings, before its queue says so.
  void on_launch_end(const launch::Launch& launch, launch::Footprint& footprint, report::Report& report, bool faulted);
  /// The HSA runtime is giving memory back.
  void on_release(u64 address, u64 size);
  void on_exit(int status);
  launch::UndefinedResults& undefined_results() { return workspaces_.results; }

  void on_operation(const std::shared_ptr<const Operation>& operation) override;
  void on_host_wait(const Frontier& done) override;
  void on_allocation(const Buffer& buffer, const std::shared_ptr<const Operation>& operation) override;
  void on_free(const Buffer& buffer, const std::shared_ptr<const Operation>& operation) override;
  void on_pool(u64 address, u64 size) override;
  void before_call() override;
  void after_call() override;
  void on_result(std::string_view function, std::string_view error) override;

 private:
  struct Unfinished {
    std::shared_ptr<Work> work;
    VacantMemory vacant;  // as it was when the program asked for the launch
  };
  struct Failure {
    std::shared_ptr<const CallSite> site;
    std::string_view error;
  };

  void examine(const std::shared_ptr<Work>& work, const VacantMemory& vacant);
  void mark_unwritten(const Buffer& buffer);

  Process& process_;
  std::mutex mutex_;
  Reporter reporter_;
  StreamRaces races_;
  HostRaces host_races_{mutex_, races_, reporter_};
  VacantMemory vacant_;
  Workspaces workspaces_;
  std::map<const Operation*, std::shared_ptr<Work>> early_;  // launches that ended before HIP's call returned
  std::map<const Operation*, Unfinished> late_;              // and the others, until they end
  std::map<int, Failure> failures_;                          // by thread: its last call, if that failed
  std::atomic<u64> host_buffers_ = 0;
  std::atomic<bool> has_failures_ = false, uses_hip_ = false;
  bool has_faulted_ = false;
};

}  // namespace lanewise::driver
