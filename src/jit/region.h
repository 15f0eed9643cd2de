#pragma once

#include <memory>
#include <vector>

#include "ir/live.h"
#include "jit/jit.h"

namespace lanewise::jit {

inline constexpr u32 kOutside = ~0u;

/// Straight-line code with one way in.
struct Block {
  u64 pc = 0;
  u32 mode = 0;
  std::vector<const machine::Translation*> instructions;
  ir::Program program;  // the instructions, fused
  ir::VgprSet live_after;
  u32 next = kOutside;        // the block after it, if the wave may come there
  u32 taken = kOutside;       // the block that it branches or jumps to
  u32 first_site = 0;         // its nodes' numbers in the region start here
  u32 counter = kOutside;     // in Core::executions, if they are counted
  bool may_leave = false;     // for code outside the region
  bool only_decides = false;  // where to go: it runs none of its instructions

  u64 end() const { return instructions.back()->instruction.next(); }
};

/// One node of a region, as the helpers see it.
struct Site {
  const ir::Program* program;
  const ir::Node* node;
  u64 pc;
};

/// All the code that can be reached from one address without an indirect jump, up to a limit.
struct Region {
  u64 base = 0;  // compiled code knows addresses only as offsets from this, so it can be cached
  std::vector<Block> blocks;
  std::vector<u32> entries;  // the blocks at which a wave may enter, the first block first
  std::vector<Site> sites;
  bool is_open = false;  // waves may go to other code and come back, by way of a trap handler too

  Jit::Function function = nullptr;
  std::shared_ptr<void> machine_code;
};

std::unique_ptr<Region> find_region(machine::Code& code, const Assumptions& assumptions, u64 pc, u32 mode);

}  // namespace lanewise::jit
