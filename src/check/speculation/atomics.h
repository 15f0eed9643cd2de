#pragma once

#include <span>
#include <vector>

#include "check/event.h"
#include "machine/memory.h"

namespace lanewise::check {

/// Atomics on device memory whose results no wave gets. A speculative run puts them off until it is known to stand, so
/// that none has to be undone, and the threads' can be made in the order of their workgroups.
class DeferredAtomics {
 public:
  /// For an access whose lanes all lie in the allocation. False if there are too many, or one would fault.
  bool add(const Event& event, const Access& access, const machine::Allocation& allocation);
  /// Their allocations must still be held.
  static void apply(std::span<const DeferredAtomics* const> threads);

 private:
  struct Lane {
    std::byte* place;
    u64 data, other;
  };
  struct Instruction {
    u64 workgroup;
    const ir::Access* access;
    u32 first, count;  // of its lanes
  };

  std::vector<Instruction> instructions_;
  std::vector<Lane> lanes_;
};

}  // namespace lanewise::check
