#pragma once

#include "jit/region.h"

namespace lanewise::jit {

/// Gives each block its program, by what the whole region shows: which registers are live, and which have known values.
/// It may add blocks and drop entries.
void optimise(Region& region, const Assumptions& assumptions);

}  // namespace lanewise::jit
