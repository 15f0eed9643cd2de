#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/memory.h"

namespace lanewise::driver {

/// Decides what each of a process's GPUs may touch. There are three sources:
///  - *Blocks* are what the runtime asks the kernel driver for: whole pages, at addresses that it picks.
///  - *Parts* are what the runtime hands out of a block, known to the byte. Of a block that has had a part, only the
///    parts can be touched.
///  - *Host ranges* are the program's own memory, registered or managed, which every GPU sees at the same address.
/// Every member may be called from any thread.
class AddressSpace {
 public:
  AddressSpace(u32 gpu_count, u64 device_bytes);
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;
  ~AddressSpace();

  /// One sparse file stands for /dev/kfd and every render node. A block lies in it at its own address.
  int file() const { return file_; }
  const std::shared_ptr<machine::Memory>& memory(u32 gpu) const { return memories_[gpu]; }
  u64 available(u32 gpu) const;

  enum class Backing : u8 {
    device,  // only GPUs reach it
    shared,  // the runtime maps it from file()
    user,    // pinned pages of the program's
    none,    // doorbells and registers
  };
  /// False if there is too little memory. `user_address` is where the CPU sees Backing::user.
  bool create_block(u64 address, u64 size, Backing backing, u32 gpu, u64 user_address = 0);
  // These are false if no block starts there.
  bool destroy_block(u64 address);
  bool set_mapped(u64 address, u32 gpu, bool mapped);

  /// Returns the host's view of it. Where no block holds the range, does nothing and returns null.
  std::byte* add_part(u64 address, u64 size, std::string name,
                      machine::Allocation::Kind kind = machine::Allocation::Kind::buffer);
  void remove_part(u64 address);
  std::optional<u64> part_size(u64 address) const;
  bool is_device_memory(u64 address) const;

  /// Ranges may overlap. One that touches a block is left to that block.
  void pin(u64 address, u64 size);
  void unpin(u64 address);
  /// Like `pin`, but lasts until the program unmaps it.
  void manage(u64 address, u64 size);
  void host_unmapping(u64 address, u64 size);
  /// With XNACK on, a GPU pages in whatever the process can write to now.
  void manage_all_host_memory();

 private:
  struct Block {
    machine::Allocation whole;
    Backing backing;
    u32 gpu;
    std::set<u32> mapped_on;
    bool divided = false;
    std::map<u64, machine::Allocation> parts;
  };
  /// Host ranges that overlap, as one. It lasts as long as any of them.
  struct HostRange {
    u64 end;
    std::multiset<u64> pins;
    bool managed = false;
  };

  const Block* block_touching(u64 address, u64 size) const;
  Block* block_holding(u64 address);
  HostRange* add_host_range(u64 address, u64 size, bool managed);
  void release_everywhere(u64 address);

  int file_;
  u64 device_bytes_;
  std::vector<std::shared_ptr<machine::Memory>> memories_;
  mutable std::recursive_mutex mutex_;
  std::vector<u64> used_;
  std::map<u64, Block> blocks_;
  std::map<u64, HostRange> host_ranges_;
  std::set<std::pair<u64, u64>> host_mappings_;  // as manage_all_host_memory last found them
};

}  // namespace lanewise::driver
