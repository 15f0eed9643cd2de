#pragma once

#include <atomic>
#include <map>

#include "check/context.h"
#include "check/page_map.h"
#include "check/speculation/screen.h"
#include "check/speculation/undo_log.h"

namespace lanewise::check {

/// Thrown where a speculative run cannot vouch for giving what a run in order would.
struct Abandoned {};

/// What the threads of a speculative run share.
class SharedMemoryState {
 public:
  /// An allocation becomes `constant` when it is read and has not yet been written. It must then stay unwritten.
  enum class Use : u8 { unknown, written, constant };

  struct Allocation {
    std::atomic<Use> use;
    std::atomic<u32> atomic_kind;  // of the first atomic in it, or zero
  };

  explicit SharedMemoryState(bool in_order) : is_in_order(in_order) {}

  Allocation& of(u64 address) {
    const std::lock_guard lock(mutex_);
    return allocations_[address];
  }

  /// There is one thread, which may report errors. The run can still be undone.
  const bool is_in_order;
  UndoLog undo;

 private:
  std::mutex mutex_;
  std::map<u64, Allocation> allocations_;
};

/// Watches one thread of a speculative run. It records which bytes the thread touches, saves those that it overwrites,
/// and abandons the run before anything happens that could not be undone.
class Guard {
 public:
  struct Page {
    static constexpr u32 kLines = machine::kPageBytes / kLineBytes;

    std::array<LineUse, kLines> lines{};
    std::array<u32, kLines> screened{};  // see Screen::claim
    bool is_saved = false;
  };

  /// `screen` may be null.
  Guard(const Context& context, SharedMemoryState& shared, Screen* screen)
      : context_(context), shared_(shared), screen_(screen) {}

  void prepare(const Site& site) const;
  void on_workgroup_start(const machine::Workgroup& workgroup);
  void on_workgroup_end();
  /// For an access to device memory. Gives its buffer if this launch never writes to that, so that it cannot race.
  ByteRange on_access(const SiteEvent& event, const Touch& touch);
  /// Only a run in order may report an error, since its threads might otherwise have seen different things.
  void abandon_on_error() const;

  const PageMap<Page>& pages() const { return pages_; }

 private:
  struct Buffer : ByteRange {
    SharedMemoryState::Allocation* shared;
    std::shared_ptr<const machine::Allocation> allocation;
  };

  const Buffer& buffer_at(u64 address);
  bool may_signal(const Site& site, const Touch& touch) const;
  bool claim(const Buffer& buffer, const Site& site, const Touch& touch) const;
  bool allows_atomic(const Buffer& buffer, const Site& site, const ir::Access& access) const;
  void record(const Buffer& buffer, const machine::Wave& wave, const Touch& touch);

  const Context& context_;
  SharedMemoryState& shared_;
  Screen* screen_;
  std::vector<Buffer> buffers_;  // by address
  PageMap<Page> pages_;
  u64 started_ = 0, ended_ = 0;  // workgroups
  bool has_written_ = false;     // the one at hand
};

}  // namespace lanewise::check
