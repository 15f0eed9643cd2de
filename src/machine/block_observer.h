#pragma once

#include <functional>
#include <vector>

#include "machine/observer.h"
#include "machine/resolved_access.h"

namespace lanewise::machine {

/// Instructions in a row that an observed wave runs at full speed. Only the last may branch, end or use the barrier,
/// and no vector instruction follows a write to EXEC.
struct Block {
  /// Tells it from the blocks of other lengths at its address, and from the address itself.
  u64 key() const { return instructions[0]->instruction.address | u64{instructions.size()} << 48; }

  std::vector<const Translation*> instructions;
  /// The engine's, which need then look its code up only once. A block belongs to one thread of one launch.
  mutable void* code = nullptr;
};

/// The longest block at `pc` whose instructions all pass `test`, which is asked in order. It may be empty.
Block find_block(Code& code, u64 pc, u32 mode, const std::function<bool(const Translation&)>& test);

struct ByteRange {
  u64 first = 0, end = 0;

  u64 size() const { return end - first; }
  bool holds(const ByteRange& other) const { return other.first >= first && other.end <= end; }
};

/// An access of a block in which every lane is active, and whose addresses compiled code knows before it starts.
/// Neighbouring loads from LDS may be given as one.
struct LinearAccess {
  u32 instruction;  // by its place in the block
  ir::Op op;
  const ir::Access* access;
  /// The bytes of the lanes that are a constant distance from the origin, in order. Each stride repeats all of them.
  std::vector<ByteRange> runs;
  u32 origin, strides;  // where the origin is among the values, and how many strides follow it
};

/// An observer that can do without some steps, and has no use for `watches` or `before_step`.
class BlockObserver : public Observer {
 public:
  BlockObserver* as_block_observer() final { return this; }

  /// The block that the wave may run from where it stands, or null if its next instruction is to be stepped.
  virtual const Block* enter_block(const Wave& wave, Code& code) = 0;
  /// Each of the block's accesses is shown by one of these two, before it touches memory. They come in order wherever
  /// one of two writes and both may be in the same memory. False stops the block, as a fault does.
  virtual bool on_linear_accesses(std::span<const LinearAccess> /*accesses*/, const u64* /*values*/) noexcept {
    return true;
  }
  virtual bool on_block_access(u32 /*instruction*/, ir::Op /*op*/, const ResolvedAccess& /*access*/) noexcept {
    return true;
  }
  /// The block has run, or stopped. This may throw.
  virtual void leave_block() {}
};

}  // namespace lanewise::machine
