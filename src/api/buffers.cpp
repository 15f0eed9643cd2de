#include "api/buffers.h"

#include <algorithm>

#include "base/error.h"

namespace lanewise::api {
namespace {

/// With the last, partial word: an allocation's pages are whole.
std::span<u32> words_of(const machine::Allocation& allocation) {
  return {reinterpret_cast<u32*>(allocation.host), divide_up(allocation.size, 4)};
}

/// One word can hold the pattern by chance, so it takes two in a row, or the allocation's last.
void add_unwritten(const machine::Allocation& allocation, std::vector<launch::AddressRange>& ranges) {
  const std::span<u32> words = words_of(allocation);
  for (auto end = words.begin(); end != words.end();) {
    const auto first = std::find(end, words.end(), launch::kUnwrittenWord);
    end = std::find_if(first, words.end(), [](u32 word) { return word != launch::kUnwrittenWord; });
    if (end - first > (end == words.end() ? 0 : 1))
      ranges.push_back({allocation.address + 4 * (first - words.begin()), static_cast<u64>(4 * (end - first))});
  }
}

}  // namespace

u64 Buffers::allocate(u64 size, std::string name, bool initialised) {
  const auto allocation = device_.memory().allocate(size, std::move(name));
  if (!initialised) std::ranges::fill(words_of(*allocation), launch::kUnwrittenWord);
  const std::lock_guard lock(mutex_);
  buffers_[allocation->address] = {allocation, !initialised};
  return allocation->address;
}

u64 Buffers::map(std::byte* host, u64 size, std::string name, bool writable) {
  if (device_.options().page_bounds && (reinterpret_cast<u64>(host) | size) % machine::kPageBytes != 0) {
    throw InputError("with --bounds page a kernel could write past mapped memory into the host's own; map whole pages");
  }
  if (size > ~reinterpret_cast<u64>(host) / 2) throw InputError("{} bytes are more than the host has", size);
  machine::Memory& memory = device_.memory();
  // An allocation that is never touched finds a place for it, away from all others.
  const u64 offset = reinterpret_cast<u64>(host) % machine::kPageBytes;
  const u64 place = memory.allocate(offset + size, name, machine::Allocation::Kind::system)->address;
  memory.release(place);
  const auto mapped = memory.map(
      {.address = place + offset, .size = size, .host = host, .name = std::move(name), .writable = writable});
  const std::lock_guard lock(mutex_);
  buffers_[mapped->address] = {mapped};
  return mapped->address;
}

void Buffers::free(u64 address) {
  const std::lock_guard lock(mutex_);
  if (buffers_.erase(address) == 0)
    throw InputError("{:#x} cannot be freed: it is {}", address, device_.memory().describe(address));
  device_.memory().release(address);
}

std::vector<launch::AddressRange> Buffers::unwritten() {
  const std::lock_guard lock(mutex_);
  std::vector<launch::AddressRange> ranges;
  for (auto& [address, buffer] : buffers_) {
    const std::size_t before = ranges.size();
    if (buffer.may_be_unwritten) add_unwritten(*buffer.allocation, ranges);
    buffer.may_be_unwritten = ranges.size() > before;
  }
  return ranges;
}

}  // namespace lanewise::api
