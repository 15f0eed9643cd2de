#pragma once

#include <map>
#include <optional>
#include <vector>

#include "jit/flow.h"
#include "jit/host.h"
#include "machine/block_observer.h"
#include "machine/mmu.h"

namespace lanewise::jit {

/// How a vector register grows from its first lane: by a step for each bit of a lane's number. A step that is left open
/// is not constant.
using Shape = std::vector<std::optional<u32>>;
using Shapes = std::map<u32, Shape>;  // by register

/// The memory that some accesses touch, in all their lanes. It must lie in one TLB entry, in LDS or in scratch.
struct Span {
  u32 access;  // the first of them, by its place in the trace's table
  bool writes;
  i64 begin, end;  // of what one lane touches, from its address
  // These are of the guards' program.
  ir::Id address;  // the first lane's
  std::vector<ir::Id> steps;
  i64 below;  // as in Extent
  ir::Id above;
};

/// What must be true of a wave before it enters a trace.
struct Guards {
  /// It has more nodes than are needed, and no effects.
  ir::Program program;
  ir::Id holds = ir::kNone;
  Shapes shapes;  // for its `has_shape` nodes
  std::vector<Span> spans;
  std::vector<u32> span_of;  // by access, or kNone

  /// A span's steps, with none for those that are not constant.
  std::vector<std::optional<i64>> known_steps(const Span& span) const;
};

/// A run of instructions with one way in, made for waves like the one that was seen there.
struct Trace {
  std::vector<const machine::Translation*> instructions;
  ir::Program program;  // the instructions, fused. An access in a span has no address
  Guards guards;
  /// As it ends, where they are known.
  std::optional<u32> mode;
  std::optional<bool> all_active;
  bool goes_back = false;  // it has a backward branch or a jump inside
  /// It is a machine::Block. It shows its accesses to the observer, and always returns to the engine.
  bool is_observed = false;
  /// How much the guards take over, and whether another wave or a longer trace might let them take more.
  u32 score = 0;
  bool may_improve = false;

  u64 end() const { return instructions.back()->instruction.next(); }
  const Span* span_of(const ir::Node& access) const {
    const u32 number = guards.span_of[access.immediate];
    return number == ir::kNone ? nullptr : &guards.spans[number];
  }
};

/// How much a trace takes for granted of later waves.
enum class Speculation : u8 {
  none,       // it has no guards
  addresses,  // they have the same shapes, and descriptors of the same kind
  branches,   // they also go the same way
  loops,      // and make several more trips
};

struct Recording {
  Flow& flow;
  const Host& host;
  const machine::Wave& wave;
  machine::Mmu& mmu;
  Speculation speculation;
  bool yields_exactly;  // so no backward branch or jump may be inside a trace
  /// What earlier waves at this place have had in common. The wave's own shapes are merged in.
  Shapes& seen;
  const machine::Block* block = nullptr;  // if the trace is to be just that
};

/// The trace that starts where the wave stands. The wave passes its guards.
Trace record_trace(const Recording& recording);

}  // namespace lanewise::jit
