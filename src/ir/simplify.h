#pragma once

#include "ir/builder.h"

namespace lanewise::ir {

/// A simpler value that equals `node` in every lane, or none. It may also put the node's arguments in their usual
/// order.
Value simplify(Builder& builder, Node& node);

/// The bits of a value that may be one.
u64 possible_bits(const Program& program, Id id);

/// Whether mask `narrow` is true only where `wide` is, as far as their form shows.
bool implies(const Program& program, Id narrow, Id wide);

}  // namespace lanewise::ir
