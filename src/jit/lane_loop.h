#pragma once

#include <span>

#include "jit/strides.h"

namespace lanewise::jit {

/// A loop that lanes leave one by one, as each lane sees it by itself. Where every lane reads along a row of its own, a
/// wave would gather at each turn, with more and more lanes idle. It is quicker to take one lane to its end, then the
/// next. Nothing can tell, since such a loop stores nothing and no lane looks at another.
struct LaneLoop {
  struct Variable {
    enum class Kind : u8 {
      vector,       // the lane's word of a register, or of two
      scalar,       // a register that is the same for every lane that is still in the loop
      kept_bit,     // the lane's bit of a mask, which stays as it is once the lane has left
      cleared_bit,  // or which the next turn clears
    };

    Kind kind;
    std::vector<u32> registers;   // low word first
    std::optional<i64> step = 0;  // if each turn adds a constant
    bool is_result = false;       // it changes, and something after the loop may read it
  };

  /// Nothing in it varies. Its scalar registers are the variables, by their place, and its exit's value is whether the
  /// lane stays. A load takes only an address.
  ir::Program turn;
  std::vector<Variable> variables;
  std::vector<ir::Id> loads;  // by access, its node in the block
  /// What a turn costs for each lane, in about a tenth of a nanosecond: by itself, and in a wave, where idle lanes
  /// count.
  u64 cost_alone = 0, cost_in_wave = 0;
};

/// Null unless a block that branches to itself is such a loop.
std::optional<LaneLoop> as_lane_loop(const ir::Program& block);

/// Sets the costs. False if rows of no likely lengths would gain. `strides` are those of the block's nodes.
bool weigh(LaneLoop& loop, const ir::Program& block, std::span<const Stride> strides);

}  // namespace lanewise::jit
