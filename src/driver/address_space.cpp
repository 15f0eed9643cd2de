#include "driver/address_space.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace lanewise::driver {
namespace {

using machine::Allocation;

constexpr u64 kAddressLimit = u64{1} << 47;

/// The GPUs' own view of a block, so that a kernel outlives whatever the runtime does to its mappings.
std::shared_ptr<void> map_view(u64 size, int flags, int file, u64 offset) {
  void* view = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, offset);
  if (view == MAP_FAILED) return nullptr;
  madvise(view, size, MADV_HUGEPAGE);
  madvise(view, size, MADV_DONTFORK);
  return {view, [size](void* start) { munmap(start, size); }};
}

}  // namespace

AddressSpace::AddressSpace(u32 gpu_count, u64 device_bytes)
    : file_(memfd_create("lanewise-kfd", MFD_CLOEXEC)), device_bytes_(device_bytes), used_(gpu_count) {
  if (file_ < 0 || ftruncate(file_, kAddressLimit) != 0) {
    throw InputError("cannot create the virtual GPU's device file: {}", std::strerror(errno));
  }
  for (u32 gpu = 0; gpu < gpu_count; gpu++) memories_.push_back(std::make_shared<machine::Memory>(device_bytes));
}

AddressSpace::~AddressSpace() { close(file_); }

u64 AddressSpace::available(u32 gpu) const {
  const std::lock_guard lock(mutex_);
  return device_bytes_ - used_[gpu];
}

const AddressSpace::Block* AddressSpace::block_touching(u64 address, u64 size) const {
  const auto after = blocks_.lower_bound(address + size);
  if (after == blocks_.begin()) return nullptr;
  const Block& block = std::prev(after)->second;
  return block.whole.end() > address ? &block : nullptr;
}

AddressSpace::Block* AddressSpace::block_holding(u64 address) { return const_cast<Block*>(block_touching(address, 1)); }

bool AddressSpace::create_block(u64 address, u64 size, Backing backing, u32 gpu, u64 user_address) {
  const std::lock_guard lock(mutex_);
  if (address == 0 || size == 0 || size > kAddressLimit || address > kAddressLimit - size) return false;
  if (block_touching(address, size) || (backing == Backing::device && size > available(gpu))) return false;

  Allocation whole{.address = address, .size = size, .name = "runtime memory", .kind = Allocation::Kind::system};
  if (backing == Backing::device) whole.owner = map_view(size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (backing == Backing::shared) whole.owner = map_view(size, MAP_SHARED, file_, address);
  whole.host =
      static_cast<std::byte*>(backing == Backing::user ? reinterpret_cast<void*>(user_address) : whole.owner.get());
  if (!whole.host && backing != Backing::none) return false;

  if (backing == Backing::device) used_[gpu] += size;
  host_unmapping(address, size);  // free() may have given these addresses back unseen
  blocks_[address] = {.whole = std::move(whole), .backing = backing, .gpu = gpu};
  return true;
}

bool AddressSpace::destroy_block(u64 address) {
  const std::lock_guard lock(mutex_);
  const auto node = blocks_.extract(address);
  if (!node) return false;
  const Block& block = node.mapped();
  for (const u32 gpu : block.mapped_on) memories_[gpu]->release(address, block.whole.size);
  if (block.backing == Backing::device) used_[block.gpu] -= block.whole.size;
  if (block.backing == Backing::shared) {
    fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, address, block.whole.size);
  }
  return true;
}

bool AddressSpace::set_mapped(u64 address, u32 gpu, bool mapped) {
  const std::lock_guard lock(mutex_);
  const auto found = blocks_.find(address);
  if (found == blocks_.end()) return false;
  Block& block = found->second;
  if (block.backing == Backing::none) return true;

  if (!mapped) {
    if (block.mapped_on.erase(gpu)) memories_[gpu]->release(address, block.whole.size);
  } else if (block.mapped_on.insert(gpu).second) {
    if (!block.divided) memories_[gpu]->map(block.whole);
    for (const auto& [start, part] : block.parts) memories_[gpu]->map(part);
  }
  return true;
}

std::byte* AddressSpace::add_part(u64 address, u64 size, std::string name, Allocation::Kind kind) {
  const std::lock_guard lock(mutex_);
  Block* block = block_holding(address);
  if (!block || size > block->whole.end() - address) return nullptr;
  const Allocation& part = block->parts[address] = {.address = address,
                                                    .size = size,
                                                    .host = block->whole.host + (address - block->whole.address),
                                                    .name = std::move(name),
                                                    .kind = kind,
                                                    .owner = block->whole.owner};
  block->divided = true;
  for (const u32 gpu : block->mapped_on) memories_[gpu]->map(part);  // the first takes the whole block's place
  return part.host;
}

void AddressSpace::remove_part(u64 address) {
  const std::lock_guard lock(mutex_);
  Block* block = block_holding(address);
  if (block && block->parts.erase(address)) release_everywhere(address);
}

std::optional<u64> AddressSpace::part_size(u64 address) const {
  const std::lock_guard lock(mutex_);
  const Block* block = block_touching(address, 1);
  if (!block || !block->parts.contains(address)) return std::nullopt;
  return block->parts.at(address).size;
}

bool AddressSpace::is_device_memory(u64 address) const {
  const std::lock_guard lock(mutex_);
  const Block* block = block_touching(address, 1);
  return block && block->backing == Backing::device;
}

void AddressSpace::release_everywhere(u64 address) {
  for (const auto& memory : memories_) memory->release(address);
}

AddressSpace::HostRange* AddressSpace::add_host_range(u64 address, u64 size, bool managed) {
  if (address == 0 || size == 0 || size > kAddressLimit || block_touching(address, size)) return nullptr;
  HostRange merged{.end = address + size, .managed = managed};
  for (auto after = host_ranges_.lower_bound(merged.end); after != host_ranges_.begin();) {
    const auto other = std::prev(after);
    HostRange& range = other->second;
    if (range.end <= address) break;
    if (other->first <= address && range.end >= merged.end && (range.managed || !managed)) return &range;
    address = std::min(address, other->first);
    merged.end = std::max(merged.end, range.end);
    merged.managed |= range.managed;
    merged.pins.merge(range.pins);
    host_ranges_.erase(other);
  }
  for (const auto& memory : memories_) {
    memory->map({.address = address,
                 .size = merged.end - address,
                 .host = reinterpret_cast<std::byte*>(address),
                 .name = merged.managed ? "managed" : "registered"});
  }
  return &(host_ranges_[address] = std::move(merged));
}

void AddressSpace::pin(u64 address, u64 size) {
  const std::lock_guard lock(mutex_);
  if (HostRange* range = add_host_range(address, size, false)) range->pins.insert(address);
}

void AddressSpace::unpin(u64 address) {
  const std::lock_guard lock(mutex_);
  const auto after = host_ranges_.upper_bound(address);
  if (after == host_ranges_.begin()) return;
  auto& [start, range] = *std::prev(after);
  if (!range.pins.extract(address) || !range.pins.empty() || range.managed) return;
  release_everywhere(start);
  host_ranges_.erase(std::prev(after));
}

void AddressSpace::manage(u64 address, u64 size) {
  const std::lock_guard lock(mutex_);
  add_host_range(address, size, true);
}

void AddressSpace::host_unmapping(u64 address, u64 size) {
  const std::lock_guard lock(mutex_);
  for (auto after = host_ranges_.lower_bound(address + size); after != host_ranges_.begin();) {
    const auto range = std::prev(after);
    if (range->second.end <= address) break;
    release_everywhere(range->first);
    host_ranges_.erase(range);
  }
}

void AddressSpace::manage_all_host_memory() {
  const std::string maps = read_text("/proc/self/maps", u64{1} << 30);
  std::set<std::pair<u64, u64>> writable;
  for (const std::string_view line : split(maps, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 2 || !fields[1].starts_with("rw")) continue;
    const auto bound = [&](int i) { return *parse_unsigned(fmt::format("0x{}", split(fields[0], '-')[i])); };
    writable.emplace(bound(0), bound(1) - bound(0));
  }

  const std::lock_guard lock(mutex_);
  for (const auto& mapping : host_mappings_) {
    // One that has grown must stay, for kernels that are running.
    const auto now = writable.lower_bound({mapping.first + mapping.second, 0});
    if (now == writable.begin() || std::prev(now)->first + std::prev(now)->second <= mapping.first) {
      host_unmapping(mapping.first, mapping.second);
    }
  }
  for (const auto& [address, size] : writable) add_host_range(address, size, true);
  host_mappings_ = std::move(writable);
}

}  // namespace lanewise::driver
