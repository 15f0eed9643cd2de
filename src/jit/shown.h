#pragma once

#include <vector>

#include "jit/trace.h"

namespace lanewise::jit {

/// Where a span's origin, which is its lowest address, and its open steps go among the values that an observer is
/// shown. One more than there are spans.
std::vector<u32> value_places(const Guards& guards);

/// The accesses of an observed trace that have spans, in order.
std::vector<machine::LinearAccess> linear_accesses(const Trace& trace);

}  // namespace lanewise::jit
