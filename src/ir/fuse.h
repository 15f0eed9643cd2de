#pragma once

#include <span>

#include "ir/live.h"

namespace lanewise::ir {

/// Joins consecutive instructions, of which only the last has an exit, into one program. Values pass from one to the
/// next directly, and a register is written only when it takes its last value, and only if it is live `after`.
/// Unlike one instruction's program, the result reads and writes registers in the order of its nodes.
Program fuse(std::span<const Program* const> instructions, const Live& after);

}  // namespace lanewise::ir
