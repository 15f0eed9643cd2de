#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>

#include "base/settings.h"
#include "launch/channels.h"
#include "report/report.h"
#include "session/names.h"
#include "target/gpu.h"

namespace lanewise::session {

/// What lanewise and all the processes of a program share: a folder with the options, a count of launches, and a
/// journal. Each entry goes into the journal in one write, at once, so a crash loses nothing.
class Session {
 public:
  /// Begins a session in an empty folder. `settings` must name the GPU. Throws InputError.
  static void create(const std::string& folder, std::string_view command, const Settings& settings,
                     const launch::Channels& channels = {});
  /// Joins one. Throws InputError.
  explicit Session(std::string folder);

  const std::string& folder() const { return folder_; }
  const std::string& command() const { return command_; }
  const Settings& settings() const { return settings_; }
  const launch::Channels& channels() const { return channels_; }
  /// With `--memory` as its size.
  const target::Gpu& gpu() const { return gpu_; }
  u32 gpu_count() const { return gpu_count_; }
  /// Otherwise a plain run only counts its launches, so that a program may make any number.
  bool lists_launches() const;

  /// Launches are numbered across all processes.
  u64 next_launch_id() { return shared_->launches++; }
  u64 launch_count() const { return shared_->launches; }
  /// Likewise for the buffer objects that processes share.
  u64 next_buffer_id() { return shared_->buffers++; }

  /// What is `urgent` explains why this process is about to fail.
  void add(const report::Report& report, bool urgent);
  /// The program asked for something that no GPU would do.
  void add_finding(std::string_view kind, std::string message);
  /// So many of the stores of undefined results that this process has reported have turned out not to matter. If that
  /// is true of all in the session, they become warnings.
  void excuse_undefined_stores(u64 count) { append(report::Json::Object{{"harmless_stores", count}}); }
  /// Each is given once in a process.
  void warn(const std::string& warning);
  /// Fails the run, whatever the program's own status, but lets the program go on. Each is given once in a process.
  void refuse(const std::string& message);
  /// lanewise cannot go on: ends this process.
  [[noreturn]] void fail(const std::string& message);

  struct Results {
    report::Report report;
    std::vector<std::string> failures;
  };
  /// All that the processes have added, with the launches in order, and findings at one place counted as one.
  Results results() const;

 private:
  struct Shared {
    std::atomic<u64> launches, buffers;
    u64 error_device, error_inode;  // of lanewise's standard error
    std::atomic<bool> journal_is_incomplete;
  };

  bool is_new(const std::string& message);
  void append(const report::Json& entry);
  /// A test runner may keep a child's output apart, so what explains the child's end must be in there too.
  void echo(std::string_view text) const;

  std::string folder_, command_;
  Settings settings_;
  launch::Channels channels_;
  target::Gpu gpu_;
  u32 gpu_count_;
  std::shared_ptr<Shared> shared_;
  Descriptor journal_;
  std::mutex mutex_;
  std::set<std::string> said_;
};

}  // namespace lanewise::session
