#include "check/uninitialised/shadow_memory.h"

#include <algorithm>

namespace lanewise::check {
namespace {

constexpr std::size_t kMostBuffers = 16;

bool any_set(const u8* bytes, u32 count) {
  u32 set = 0, word = 0;
  for (; count >= 4; count -= 4, bytes += 4) {
    std::memcpy(&word, bytes, 4);
    set |= word;
  }
  for (; count != 0; --count) set |= *bytes++;
  return set != 0;
}

/// The host's view of a page of device memory, which keeps it mapped. Null unless an allocation holds its first byte.
std::shared_ptr<const std::byte> host_page(const machine::Memory& memory, u64 address) {
  const auto allocation = memory.find(address);
  if (!allocation) return nullptr;
  return {allocation, allocation->host + (address - allocation->address)};
}

}  // namespace

void ShadowMemory::renew(Entry& entry) const {
  if (!entry.page) entry.page = std::make_unique<Page>();
  entry.page->undefined.fill(0xff);
  entry.page->origins.fill({});
  entry.page->suspect_lines = ~u64{0};
  entry.generation = generation_;
}

std::unique_ptr<ShadowMemory::Page> ShadowMemory::device_page(u64 address) const {
  std::unique_ptr<Page> page;
  if (!launch_) return page;
  const auto mark = [&](u64 first, u64 end) {
    first = std::max(first, address);
    end = std::min(end, address + kPageBytes);
    if (first >= end) return;
    if (!page) page = std::make_unique<Page>();
    std::fill_n(&page->undefined[first - address], end - first, 0xff);
    page->suspect_lines = ~u64{0};
  };
  for (const launch::AddressRange& range : launch_->uninitialised) mark(range.address, range.address + range.size);
  if (!launch_->unwritten) return page;

  auto host = host_page(launch_->device.memory(), address);
  const auto unwritten = launch_->unwritten->bits_of(host.get());
  if (unwritten.none()) return page;
  if (!page) page = std::make_unique<Page>();
  if (unwritten.all()) {
    page->undefined.fill(0xff);
  } else {
    for (u32 i = 0; i < kPageBytes; ++i) page->undefined[i] = unwritten[i] ? 0xff : 0;
  }
  page->suspect_lines = ~u64{0};
  page->unwritten = unwritten;
  page->host = std::move(host);
  return page;
}

void ShadowMemory::commit() const {
  if (!launch_->unwritten) return;
  pages_.for_each([&](u64 address, const Entry& entry) {
    if (!entry.page) return;
    // A byte that is defined in part counts as written.
    machine::UnwrittenMemory::PageBits unwritten, stored;
    if (std::memchr(entry.page->undefined.data(), 0xff, kPageBytes)) {
      for (u32 i = 0; i < kPageBytes; ++i) {
        unwritten[i] = entry.page->undefined[i] == 0xff;
        stored[i] = entry.page->origins[i / 4].source != 0;
      }
    }
    const auto host = host_page(launch_->device.memory(), address);
    launch_->unwritten->update(host.get(), stored | (unwritten ^ entry.page->unwritten), unwritten);
  });
}

const ByteRange* ShadowMemory::written_buffer_round(const ByteRange& extent) {
  if (!launch_) return nullptr;
  for (const auto& [range, is_written] : buffers_) {
    if (extent.first - range.first < range.size()) return is_written && range.holds(extent) ? &range : nullptr;
  }
  const auto buffer = buffers_.size() < kMostBuffers ? launch_->device.memory().find(extent.first) : nullptr;
  if (!buffer) return nullptr;
  const auto overlaps = [&](const launch::AddressRange& range) {
    return range.address < buffer->end() && buffer->address < range.address + range.size;
  };
  const machine::UnwrittenMemory* lasting = launch_->unwritten;
  const auto is_written = [&](const std::byte& at) { return lasting->is_tracked(&at) && !lasting->may_have_any(&at); };
  const bool may_be_unwritten =
      std::ranges::any_of(launch_->uninitialised, overlaps) ||
      (lasting && !(is_written(buffer->bytes().front()) && is_written(buffer->bytes().back())));
  buffers_.push_back({{buffer->address, buffer->end()}, !may_be_unwritten});
  return written_buffer_round(extent);
}

bool ShadowMemory::is_defined(const ByteRange& extent) {
  if (extent.size() > 4 * kPageBytes) return false;
  for (u64 first = extent.first, end = 0; first < extent.end; first = end) {
    end = first + std::min(extent.end - first, kPageBytes - first % kPageBytes);
    Page* page = entry(first).page.get();
    if (!page) continue;
    const u64 lines = low_bits((end - 1) % kPageBytes / kLineBytes + 1) & ~low_bits(first % kPageBytes / kLineBytes);
    for (u64 rest = lines & page->suspect_lines; rest != 0; rest &= rest - 1) {
      if (any_set(&page->undefined[std::countr_zero(rest) * kLineBytes], kLineBytes)) return false;
      page->suspect_lines &= ~(rest & -rest);
    }
  }
  return true;
}

/// Calls `visit(page, offset, count)` for each part of the range that is in one page with a shadow.
template <class Visit>
[[gnu::always_inline]] inline void ShadowMemory::for_each_piece(ByteRange range, Visit visit) {
  for (u64 count = 0; range.first < range.end; range.first += count) {
    const u64 offset = range.first % kPageBytes;
    count = std::min(range.size(), kPageBytes - offset);
    if (Page* page = entry(range.first).page.get()) visit(*page, offset, count);
  }
}

[[gnu::always_inline]] inline bool ShadowMemory::has_undefined(const ByteRange& range) {
  bool any = false;
  for_each_piece(range, [&](Page& page, u64 offset, u64 count) { any |= any_set(&page.undefined[offset], count); });
  return any;
}

LaneMask ShadowMemory::undefined_lanes(const Access& access) {
  if (defined_round(access)) return 0;
  LaneMask lanes = 0;
  for_each_lane(access.lanes, [&](u32 lane) {
    lanes |= LaneMask{has_undefined({access.addresses[lane], access.addresses[lane] + access.bytes})} << lane;
  });
  return lanes;
}

std::optional<ByteRange> ShadowMemory::defined_round(const Touch& touch) {
  // Stores of undefined bits cannot reach what is never written, and only that is ignored.
  if (all_defined_) return ByteRange{0, ~u64{0}};
  if (const ByteRange* buffer = written_buffer_round(touch.extent)) return *buffer;
  if (is_defined(touch.extent)) return touch.extent;
  bool any = false;
  touch.for_each_run([&](const ByteRange& run) { any |= has_undefined(run); });
  return any ? std::nullopt : std::optional(ByteRange{});
}

void ShadowMemory::define(const Touch& touch) {
  if (all_defined_ || written_buffer_round(touch.extent)) return;
  if (!touch.extent.is_dense && is_defined(touch.extent)) return;
  touch.for_each_run([&](const ByteRange& run) {
    for_each_piece(run, [](Page& page, u64 offset, u64 count) {
      count == 4 ? std::memset(&page.undefined[offset], 0, 4) : std::memset(&page.undefined[offset], 0, count);
      page.suspect_lines &= ~(low_bits((offset + count) / kLineBytes) & ~low_bits(divide_up(offset, kLineBytes)));
    });
  });
}

ShadowMemory::Word ShadowMemory::read(u64 address, u32 bytes) {
  Word word;
  if (address % 4 + bytes > 4) {
    for (u32 i = 0; i < bytes; ++i) {
      if (const Word byte = read(address + i, 1); byte.undefined != 0)
        word = {word.undefined | byte.undefined << (8 * i), byte.origin};
    }
  } else if (Page* page = entry(address).page.get()) {
    const u64 first = address % kPageBytes / 4 * 4;
    std::memcpy(&word.undefined, &page->undefined[first], 4);
    word.origin = page->origins[first / 4];
    // The host, or a launch that runs beside this one, may have written it since the page was first touched.
    const bool is_as_at_first = page->host && word.undefined != 0 && word.origin.source == 0;
    if (is_as_at_first && launch_->unwritten->has_changed(page->host.get() + first, word.undefined)) {
      word.undefined = 0;
      std::memset(&page->undefined[first], 0, 4);
    }
    word.undefined = bit_field(word.undefined, address % 4 * 8, bytes * 8);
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
  if (word.undefined == 0) return;
  page->origins[address % kPageBytes / 4] = word.origin;
  page->suspect_lines |= lane_bit(address % kPageBytes / kLineBytes);
  if (!written_buffer_round({address, address + 1})) return;
  for (auto& [range, is_written] : buffers_) is_written &= !range.holds({address, address + 1});
}

}  // namespace lanewise::check
