#pragma once

#include <deque>
#include <mutex>
#include <unordered_set>

#include "check/touch.h"
#include "machine/memory.h"

namespace lanewise::check {

/// What pages of device memory held before a launch first wrote to them. Any thread may add to it.
class UndoLog {
 public:
  struct Page {
    u64 address;
    std::byte* host;
    const std::byte* copy;  // null if the page held nothing but `word`, as new memory does
    u32 word;

    /// Puts back some bytes of one line: a bit for each. The rest of the page may be another launch's to write.
    void restore(u32 line, u64 bytes) const;
  };

  /// Does nothing if the page has been saved already.
  void save(u64 address, std::byte* host);
  /// Oldest first. For when the threads have stopped.
  const std::deque<Page>& pages() const { return pages_; }

 private:
  std::mutex mutex_;
  std::unordered_set<u64> saved_;
  std::deque<Page> pages_;
  std::vector<std::shared_ptr<std::byte>> blocks_;
  std::span<std::byte> room_;
};

}  // namespace lanewise::check
