#pragma once

#include "jit/lower/scope.h"

namespace lanewise::jit {

/// Emits a block's whole `lane_loop`, and returns the number of turns that the wave made, as an i64. If an access
/// strays or a lane stays too long, it goes to `otherwise` with nothing changed.
llvm::Value* emit_lane_by_lane(Scope& scope, const Region& region, const Block& block, llvm::BasicBlock* otherwise);

}  // namespace lanewise::jit
