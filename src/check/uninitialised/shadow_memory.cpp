#include "check/uninitialised/shadow_memory.h"

#include <algorithm>

#include "launch/undefined_results.h"

namespace lanewise::check {
namespace {

constexpr std::size_t kMostBuffers = 16;

/// The host's view of a page of device memory, which keeps it mapped. Null unless an allocation holds its first byte.
std::shared_ptr<const std::byte> host_page(const machine::Memory& memory, u64 address) {
  const auto allocation = memory.find(address);
  if (!allocation) return nullptr;
  return {allocation, allocation->host + (address - allocation->address)};
}

}  // namespace

void ShadowMemory::Page::set(const PageBits& bits) {
  undefined = std::bit_cast<decltype(undefined)>(bits);
  lines = 0;
  for (u32 line = 0; line < undefined.size(); ++line) lines |= u64{undefined[line] != 0} << line;
}

void ShadowMemory::renew(Entry& entry) const {
  if (!entry.page) entry.page = std::make_unique<Page>();
  entry.page->undefined.fill(~u64{0});
  entry.page->lines = ~u64{0};
  entry.page->stored.reset();
  entry.generation = generation_;
}

std::unique_ptr<ShadowMemory::Page> ShadowMemory::device_page(u64 address) const {
  if (!launch_) return nullptr;
  auto host = launch_->unwritten ? host_page(launch_->device.memory(), address) : nullptr;
  const PageBits lasting = host ? launch_->unwritten->bits_of(host.get()) : PageBits();
  const launch::UndefinedResults* results = host ? launch_->undefined_results : nullptr;
  const PageBits earlier = results ? results->bits_of(address, host.get()) : PageBits();
  PageBits bits = lasting | earlier;
  for (const launch::AddressRange& range : launch_->uninitialised) {
    const u64 first = std::max(range.address, address),
              end = std::min(range.address + range.size, address + kPageBytes);
    if (first < end) bits |= ~PageBits() >> (kPageBytes - (end - first)) << (first - address);
  }
  if (bits.none()) return nullptr;
  auto page = std::make_unique<Page>();
  page->set(bits);
  if (lasting.any()) page->host = std::move(host);
  if (lasting.any() && !lasting.all()) page->unwritten = std::make_unique<PageBits>(lasting);
  if (earlier.none()) return page;
  page->earlier_results = std::make_unique<PageBits>(earlier);
  page->stored = std::make_unique<Stored>();
  for (u32 i = 0; i < kPageBytes; ++i) {
    if (earlier[i]) page->stored->origins[i / 4] = kEarlierResult;
  }
  return page;
}

void ShadowMemory::note_undefined_result(u64 address, u32 bytes) {
  if (!launch_ || !launch_->undefined_results || launch_->undefined_results->are_used()) return;
  for (u64 at = address; at < address + bytes; ++at) undefined_results_[at - at % kPageBytes][at % kPageBytes] = true;
}

void ShadowMemory::commit() const {
  if (!launch_->unwritten) return;
  pages_.for_each([&](u64 address, const Entry& entry) {
    if (!entry.page) return;
    const Page& page = *entry.page;
    auto unwritten = std::bit_cast<PageBits>(page.undefined);
    PageBits stored;
    if (page.earlier_results) launch_->undefined_results->forget(address, *page.earlier_results & ~unwritten);
    // A byte that is defined in part counts as written.
    for (u32 i = 0; page.stored && page.lines != 0 && i < kPageBytes; ++i) {
      unwritten[i] = page.bits_at(i) == 0xff && !(page.earlier_results && (*page.earlier_results)[i]);
      stored[i] = page.stored->origins[i / 4].source != 0;
    }
    const PageBits at_first = page.unwritten ? *page.unwritten : page.host ? ~PageBits() : PageBits();
    const auto host = host_page(launch_->device.memory(), address);
    launch_->unwritten->update(host.get(), stored | (unwritten ^ at_first), unwritten);
  });
  for (const auto& [address, bits] : undefined_results_) {
    const auto host = host_page(launch_->device.memory(), address);
    host ? launch_->undefined_results->add(address, bits, host.get()) : launch_->undefined_results->note_use();
  }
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
      (launch_->undefined_results && launch_->undefined_results->has_any(buffer->address, buffer->end())) ||
      (lasting && !(is_written(buffer->bytes().front()) && is_written(buffer->bytes().back())));
  buffers_.push_back({{buffer->address, buffer->end()}, !may_be_unwritten});
  return written_buffer_round(extent);
}

bool ShadowMemory::is_defined(const ByteRange& extent) {
  if (extent.size() > 4 * kPageBytes) return false;
  for (u64 first = extent.first, end = 0; first < extent.end; first = end) {
    end = first + std::min(extent.end - first, kPageBytes - first % kPageBytes);
    const Page* page = entry(first).page.get();
    const u64 lines = low_bits((end - 1) % kPageBytes / kLineBytes + 1) & ~low_bits(first % kPageBytes / kLineBytes);
    if (page && (page->lines & lines) != 0) return false;
  }
  return true;
}

LaneMask ShadowMemory::undefined_lanes(const Access& access) {
  if (defined_round(access)) return 0;
  LaneMask lanes = 0;
  for_each_lane(access.lanes, [&](u32 lane) {
    Touch own = access;
    own.extent = extent_of(access.addresses, access.wave_lanes, lane_bit(lane), access.bytes);
    lanes |= LaneMask{!defined_round(own)} << lane;
  });
  return lanes;
}

std::optional<ByteRange> ShadowMemory::defined_round(const Touch& touch) {
  if (all_defined_) return ByteRange{0, ~u64{0}};
  if (const ByteRange* buffer = written_buffer_round(touch.extent)) return *buffer;
  if (is_defined(touch.extent)) return touch.extent;
  u64 undefined = 0;
  touch.for_each_line([&](u64 address, u64 bytes) {
    if (const Page* page = entry(address).page.get())
      undefined |= page->undefined[address % kPageBytes / kLineBytes] & bytes;
  });
  return undefined != 0 ? std::nullopt : std::optional(ByteRange{});
}

void ShadowMemory::define(const Touch& touch) {
  if (all_defined_ || written_buffer_round(touch.extent) || is_defined(touch.extent)) return;
  touch.for_each_line([&](u64 address, u64 bytes) {
    if (Page* page = entry(address).page.get()) page->change(address % kPageBytes / kLineBytes, bytes, false);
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
    for (u32 i = 0; i < 4; ++i) word.undefined |= u32{page->bits_at(first + i)} << 8 * i;
    if (page->stored) word.origin = page->stored->origins[first / 4];
    // The host, or a launch that runs beside this one, may have written it since the page was first touched.
    const bool is_as_at_first = page->host && word.undefined != 0 && word.origin.source == 0;
    if (is_as_at_first && launch_->unwritten->has_changed(page->host.get() + first, word.undefined)) {
      word.undefined = 0;
      page->change(first / kLineBytes, u64{0xf} << first % kLineBytes, false);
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
  if (word.undefined != 0 && !page->stored) page->stored = std::make_unique<Stored>();
  for (u64 i = 0, at = address % kPageBytes; i < bytes; ++i, ++at) {
    const u8 undefined = word.undefined >> 8 * i;
    page->change(at / kLineBytes, lane_bit(at % kLineBytes), undefined != 0);
    if (undefined != 0) page->stored->defined[at] = ~undefined;
  }
  if (word.undefined == 0) return;
  page->stored->origins[address % kPageBytes / 4] = word.origin;
  if (!written_buffer_round({address, address + 1})) return;
  for (auto& [range, is_written] : buffers_) is_written &= !range.holds({address, address + 1});
}

}  // namespace lanewise::check
