#pragma once

#include <atomic>
#include <map>

#include "check/context.h"
#include "check/page_map.h"
#include "check/speculation/atomics.h"
#include "check/speculation/screen.h"
#include "check/speculation/undo_log.h"

namespace lanewise::check {

/// Thrown where a speculative run cannot vouch for giving what a run in order would.
struct Abandoned {};

/// What the threads of a speculative run share.
class SharedMemoryState {
 public:
  /// What the launch does with an allocation. The last three are final.
  enum class Use : u8 {
    unknown,
    read,  // by a thread's first workgroup, which shows the allocations that the kernel writes
    written,
    constant,  // it has been read since, and must stay unwritten
    updated,   // by deferred atomics, and nothing else may touch it
  };

  explicit SharedMemoryState(bool in_order) : is_in_order(in_order) {}

  std::atomic<Use>& use_of(u64 allocation) {
    const std::lock_guard lock(mutex_);
    return uses_[allocation];
  }

  /// There is one thread, which may report errors. The run can still be undone.
  const bool is_in_order;
  UndoLog undo;

 private:
  std::mutex mutex_;
  std::map<u64, std::atomic<Use>> uses_;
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
  void defer_atomic(const Event& event, const Access& access);
  /// For any other access to device memory. Gives its buffer if this launch never writes to that, so that it cannot
  /// race.
  ByteRange on_access(const SiteEvent& event, const Touch& touch);
  /// Only a run in order may report an error, since its threads might otherwise have seen different things.
  void abandon_on_error() const;

  const PageMap<Page>& pages() const { return pages_; }
  const DeferredAtomics& atomics() const { return atomics_; }

 private:
  struct Buffer : ByteRange {
    std::atomic<SharedMemoryState::Use>* use;
    std::shared_ptr<const machine::Allocation> allocation;
  };

  const Buffer& buffer_at(u64 address);
  bool may_signal(const Site& site, const Touch& touch) const;
  bool claim(const Buffer& buffer, bool writes) const;
  void record(const Buffer& buffer, const machine::Wave& wave, const Touch& touch);

  const Context& context_;
  SharedMemoryState& shared_;
  Screen* screen_;
  std::vector<Buffer> buffers_;  // by address
  PageMap<Page> pages_;
  DeferredAtomics atomics_;
  u64 started_ = 0, ended_ = 0;  // workgroups
  bool has_written_ = false;     // the one at hand
};

}  // namespace lanewise::check
