#include "check/speculation/undo_log.h"

#include <cstring>

#include "base/lane_mask.h"
#include "machine/pages.h"

namespace lanewise::check {

using machine::kPageBytes;

void UndoLog::Page::restore(u32 line, u64 bytes) const {
  for_each_lane(bytes, [&](u32 i) {
    const u32 at = line * kLineBytes + i;
    host[at] = copy ? copy[at] : static_cast<std::byte>(word >> at % 4 * 8);
  });
}

void UndoLog::save(u64 address, std::byte* host) {
  // A new page would otherwise fault twice, once to be read here under the lock, and once to be written.
  __atomic_fetch_or(reinterpret_cast<volatile u32*>(host), 0, __ATOMIC_RELAXED);
  const std::lock_guard lock(mutex_);
  if (!saved_.insert(address).second) return;
  Page& page = pages_.emplace_back(Page{address, host});
  std::memcpy(&page.word, host, sizeof page.word);
  if (std::memcmp(host, host + sizeof page.word, kPageBytes - sizeof page.word) == 0) return;
  if (room_.empty()) {
    const u64 bytes = blocks_.size() < 4 ? 256 << 10 : 8 << 20;
    room_ = {blocks_.emplace_back(machine::map_pages(bytes, true)).get(), bytes};
  }
  page.copy = static_cast<std::byte*>(std::memcpy(room_.data(), host, kPageBytes));
  room_ = room_.subspan(kPageBytes);
}

}  // namespace lanewise::check
