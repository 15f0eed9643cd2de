#pragma once

#include <functional>
#include <string_view>

#include "machine/memory.h"

namespace lanewise::capture {

/// Calls `visit(offset, bytes)` for each page that is not all zero, in order, cut to the allocation's first `size`
/// bytes. Pages that were never touched stay so, and cost next to no time.
void for_each_used_page(const machine::Allocation& allocation, u64 size,
                        const std::function<void(u64, std::string_view)>& visit);

/// A hash of its bytes. It is part of the format.
u64 digest(const machine::Allocation& allocation);

}  // namespace lanewise::capture
