#pragma once

#include <bitset>
#include <unordered_map>

#include "machine/memory.h"

namespace lanewise::check {

/// Words that a launch has written to, but that still hold launch::kUnwrittenWord: a byte or a bit field often gets the
/// very value that it had. They are listed by the address of their page.
using FalseMarks = std::unordered_map<u64, std::bitset<machine::kPageBytes / 4>>;

}  // namespace lanewise::check
