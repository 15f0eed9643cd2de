#pragma once

#include <array>
#include <vector>

#include "ir/program.h"
#include "machine/block_observer.h"
#include "machine/thread_state.h"

namespace lanewise::interpreter {

/// Where one word of a value is: the word itself, or a row with one for each lane. A b64 has two. A b1 is a lane
/// mask, of two words whether it varies or not, so masks and ballots are the same thing.
struct Location {
  enum Area : u32 { temporary, constant, scalar_file, vector_file };

  u32 area : 2 = constant;
  u32 word : 30 = 0;

  auto operator<=>(const Location&) const = default;
};

struct Frame {
  std::array<u32*, 4> areas;
  u32 lanes;
  machine::Wave* wave;
  machine::ThreadState* thread;
  const ir::Program* program;
  // Of a block that is observed.
  machine::BlockObserver* observer;
  u32 instructions;

  u32* operator[](Location location) const { return areas[location.area] + location.word; }
};

/// One primitive on a whole wave. Its locations are the result's, then each argument's.
struct MicroOp {
  using Handler = void (*)(const MicroOp&, const Frame&);

  Handler handler;
  std::array<Location, 10> at;
  ir::Id node;
  u16 later;  // how many instructions of its block come after its own
  // Of a load, a store or an atomic.
  u16 tlb_index;
  ir::Op kind;
  const ir::Access* access;
  u64 pc;
};

using Instructions = std::span<const machine::Translation* const>;

/// For a node of the program that was made of `instructions`, with no handler and no locations yet.
MicroOp micro_op(const ir::Program& program, ir::Id id, Instructions instructions);

/// A program made ready to interpret.
struct Routine {
  ir::Program program;
  std::vector<u64> pcs;  // of its instructions, and then of the next
  std::vector<MicroOp> ops;
  std::vector<u32> constants;
  u32 temporary_words = 0;
  std::array<Location, 2> exit_value;
  /// Each node's value, in a routine that is observable.
  std::vector<std::array<Location, 2>> values;
  std::vector<u8> approximations;
  const machine::Translation* first = nullptr;
  u32 counter = 0;
  i64 poll_cost = 0;
};

/// `observable` keeps every node's value until the first register is written.
Routine prepare(ir::Program program, Instructions instructions, bool observable);

}  // namespace lanewise::interpreter
