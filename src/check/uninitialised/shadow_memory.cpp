#include "check/uninitialised/shadow_memory.h"

#include <algorithm>

namespace lanewise::check {
namespace {

bool any_set(const u8* bytes, u32 count) {
  u32 set = 0, word = 0;
  for (; count >= 4; count -= 4, bytes += 4) std::memcpy(&word, bytes, 4), set |= word;
  for (; count != 0; --count) set |= *bytes++;
  return set != 0;
}

/// Calls `visit(address)` for each word of a page that looks unwritten. One word can hold the mark by chance, so it
/// takes two in a row, or one that ends an allocation.
template <class Visit>
void for_each_mark(const machine::Memory& memory, u64 page, Visit visit) {
  for (u64 end = page + machine::kPageBytes; end > page;) {
    const auto allocation = memory.at_or_below(end - 1);
    if (!allocation || allocation->end() <= page) break;
    const u64 first = std::max(page, round_up(allocation->address, 4)), last = std::min(end, allocation->end());
    const auto is_marked = [&](u64 at) {
      return at >= allocation->address && at + 4 <= allocation->end() &&
             std::memcmp(allocation->host + (at - allocation->address), &launch::kUnwrittenWord, 4) == 0;
    };
    for (u64 at = first; at < last; at += 4) {
      if (is_marked(at) && (is_marked(at + 4) || is_marked(at - 4) || at + 8 > allocation->end())) visit(at);
    }
    end = allocation->address;
  }
}

}  // namespace

void ShadowMemory::renew(Entry& entry) const {
  if (!entry.page) entry.page = std::make_unique<Page>();
  entry.page->undefined.fill(0xff);
  entry.page->origins.fill({});
  entry.generation = generation_;
}

std::unique_ptr<ShadowMemory::Page> ShadowMemory::device_page(u64 address) const {
  std::unique_ptr<Page> page;
  if (!launch_) return page;
  const auto mark = [&](u64 first, u64 end) {
    first = std::max(first, address), end = std::min(end, address + kPageBytes);
    if (first >= end) return;
    if (!page) page = std::make_unique<Page>();
    std::fill_n(&page->undefined[first - address], end - first, 0xff);
  };
  for (const launch::AddressRange& range : launch_->uninitialised) mark(range.address, range.address + range.size);
  if (!launch_->has_program_memory) return page;

  const auto* written = false_marks_ && false_marks_->contains(address) ? &false_marks_->at(address) : nullptr;
  for_each_mark(launch_->device.memory(), address, [&](u64 at) {
    if (!written || !(*written)[(at - address) / 4]) mark(at, at + 4);
  });
  return page;
}

void ShadowMemory::note_false_marks() const {
  if (!false_marks_) return;
  pages_.for_each([&](u64 address, const Entry& entry) {
    if (!entry.page) return;
    for_each_mark(launch_->device.memory(), address, [&](u64 at) {
      u32 undefined = 0;
      std::memcpy(&undefined, &entry.page->undefined[at - address], 4);
      if (undefined != ~0u) (*false_marks_)[address].set((at - address) / 4);
    });
  });
}

/// Calls `visit(lane, shadow bytes, count)` for each part of a lane's access that is in one page with a shadow.
template <class Visit>
void ShadowMemory::for_each_piece(const Access& access, LaneMask lanes, Visit visit) {
  if (all_defined_) return;
  u64 page_address = 1;
  Page* page = nullptr;
  const auto piece = [&](u32 lane, u64 address, u32 bytes) __attribute__((always_inline)) {
    if (address / kPageBytes * kPageBytes != page_address) {
      page_address = address / kPageBytes * kPageBytes;
      page = entry(address).page.get();
    }
    if (page) visit(lane, &page->undefined[address % kPageBytes], bytes);
  };
  const auto run = [&](auto bytes) {
    for_each_lane(lanes, [&](u32 lane) {
      const u64 address = access.addresses[lane];
      const u32 room = kPageBytes - address % kPageBytes;
      if (bytes <= room) [[likely]]
        return piece(lane, address, bytes);
      piece(lane, address, room);
      piece(lane, address + room, bytes - room);
    });
  };
  switch (access.bytes) {
    case 4: return run(std::integral_constant<u32, 4>{});
    case 8: return run(std::integral_constant<u32, 8>{});
    case 16: return run(std::integral_constant<u32, 16>{});
    default: return run(access.bytes);
  }
}

LaneMask ShadowMemory::undefined_lanes(const Access& access) {
  LaneMask lanes = 0;
  const auto look = [&](u32 lane, const u8* bytes, u32 count) __attribute__((always_inline)) {
    if (any_set(bytes, count)) [[unlikely]]
      lanes |= lane_bit(lane);
  };
  for_each_piece(access, access.lanes & ~access.repeats, look);
  if (lanes != 0) for_each_piece(access, access.repeats, look);
  return lanes;
}

void ShadowMemory::define(const Access& access, LaneMask lanes) {
  for_each_piece(access, lanes,
                 [](u32, u8* bytes, u32 count) __attribute__((always_inline)) { std::memset(bytes, 0, count); });
}

ShadowMemory::Word ShadowMemory::read(u64 address, u32 bytes) {
  Word word;
  if (address % 4 + bytes > 4) {
    for (u32 i = 0; i < bytes; ++i) {
      if (const Word byte = read(address + i, 1); byte.undefined != 0)
        word = {word.undefined | byte.undefined << (8 * i), byte.origin};
    }
  } else if (const Page* page = entry(address).page.get()) {
    std::memcpy(&word.undefined, &page->undefined[address % kPageBytes / 4 * 4], 4);
    word = {bit_field(word.undefined, address % 4 * 8, bytes * 8), page->origins[address % kPageBytes / 4]};
  }
  return word;
}

void ShadowMemory::write(u64 address, u32 bytes, Word word) {
  if (address % 4 + bytes > 4) {
    for (u32 i = 0; i < bytes; ++i) write(address + i, 1, {bit_field(word.undefined, 8 * i, 8), word.origin});
    return;
  }
  std::unique_ptr<Page>& page = entry(address).page;
  if (!page && word.undefined == 0) return;
  if (!page) page = std::make_unique<Page>();
  all_defined_ = false;
  for (u32 i = 0; i < bytes; ++i) page->undefined[address % kPageBytes + i] = word.undefined >> (8 * i);
  if (word.undefined != 0) page->origins[address % kPageBytes / 4] = word.origin;
}

}  // namespace lanewise::check
