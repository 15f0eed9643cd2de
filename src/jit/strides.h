#pragma once

#include <limits>
#include <vector>

#include "jit/region.h"

namespace lanewise::jit {

/// How much a value's low word probably grows from one lane to the next, within a slice. It is only a guess:
/// compiled code tests it before it relies on it, so the analysis may ignore overflow, EXEC and the like.
using Stride = i32;
inline constexpr Stride kIrregular = std::numeric_limits<Stride>::min();

/// For each block, each node's stride.
std::vector<std::vector<Stride>> guess_strides(const Region& region, const Assumptions& assumptions, u32 slice_lanes);

}  // namespace lanewise::jit
