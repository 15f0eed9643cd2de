#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "machine/unwritten.h"
#include "report/finding.h"

namespace lanewise::launch {

/// The bytes of a program's device memory that hold what a launch has computed from undefined values. `check` reports
/// the store, and then follows them to learn whether they matter. Any thread may use it.
class UndefinedResults {
 public:
  using PageBits = machine::UnwrittenMemory::PageBits;

  /// `host` is the page as it is now.
  void add(u64 page, const PageBits& bits, const std::byte* host);
  void forget(u64 page, const PageBits& bits);
  /// Those that still hold what was stored.
  PageBits bits_of(u64 page, const std::byte* host) const;
  bool has_any(u64 first, u64 end) const;
  /// The pages that have been added to since the last call.
  std::set<u64> take_new_pages();

  /// One of them has been used, or may have been. None is followed after that.
  void note_use();
  bool are_used() const { return are_used_; }

 private:
  struct Page {
    PageBits bits;
    std::array<std::byte, machine::kPageBytes> values;
  };

  mutable std::mutex mutex_;
  std::map<u64, Page> pages_;
  std::set<u64> new_pages_;
  std::atomic<bool> are_used_ = false;
};

/// How many stores of undefined results the findings stand for.
u64 count_undefined_stores(std::span<const report::Finding> findings);
/// Makes warnings of those.
void excuse_undefined_stores(std::span<report::Finding> findings);

}  // namespace lanewise::launch
