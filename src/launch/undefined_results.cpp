#include "launch/undefined_results.h"

#include <utility>

namespace lanewise::launch {

using machine::kPageBytes;

namespace {

bool is_undefined_store(const report::Finding& finding) {
  return finding.kind == "uninitialised-read" && finding.details.has("address");
}

}  // namespace

u64 count_undefined_stores(std::span<const report::Finding> findings) {
  u64 count = 0;
  for (const report::Finding& finding : findings) count += is_undefined_store(finding) ? finding.count : 0;
  return count;
}

void excuse_undefined_stores(std::span<report::Finding> findings) {
  for (report::Finding& finding : findings) {
    if (!is_undefined_store(finding)) continue;
    finding.severity = report::Severity::warning;
    finding.details["rule"] = "undefined padding in a workspace";
    finding.message += " (later launches read that buffer without using the value, and the program never copies it)";
  }
}

void UndefinedResults::add(u64 page, const PageBits& bits, const std::byte* host) {
  constexpr std::size_t kMostPages = 4096;  // each access to them is slow
  const std::lock_guard lock(mutex_);
  if (pages_.size() == kMostPages) are_used_ = true;
  if (are_used_) return pages_.clear();
  Page& kept = pages_[page];
  kept.bits |= bits;
  for (u32 i = 0; i < kPageBytes; ++i) {
    if (bits[i]) kept.values[i] = host[i];
  }
  new_pages_.insert(page);
}

void UndefinedResults::forget(u64 page, const PageBits& bits) {
  const std::lock_guard lock(mutex_);
  const auto kept = pages_.find(page);
  if (kept == pages_.end()) return;
  kept->second.bits &= ~bits;
  if (kept->second.bits.none()) pages_.erase(kept);
}

UndefinedResults::PageBits UndefinedResults::bits_of(u64 page, const std::byte* host) const {
  const std::lock_guard lock(mutex_);
  const auto kept = pages_.find(page);
  if (kept == pages_.end()) return {};
  PageBits bits = kept->second.bits;
  for (u32 i = 0; i < kPageBytes; ++i) {
    if (!bits[i] || host[i] == kept->second.values[i]) continue;
    for (u32 k = 0; k < sizeof(u32); ++k) bits[i / sizeof(u32) * sizeof(u32) + k] = false;
  }
  return bits;
}

bool UndefinedResults::has_any(u64 first, u64 end) const {
  const std::lock_guard lock(mutex_);
  const auto next = pages_.lower_bound(first / kPageBytes * kPageBytes);
  return next != pages_.end() && next->first < end;
}

std::set<u64> UndefinedResults::take_new_pages() {
  const std::lock_guard lock(mutex_);
  return std::exchange(new_pages_, {});
}

void UndefinedResults::note_use() {
  const std::lock_guard lock(mutex_);
  are_used_ = true;
  pages_.clear();
}

}  // namespace lanewise::launch
