#pragma once

#include <memory>

#include "base/types.h"

namespace lanewise::machine {

/// Zeroed, page-aligned host memory that costs nothing until touched. Throws InputError if the host refuses.
/// Memory that will be `dense`ly used asks for huge pages.
std::shared_ptr<std::byte> map_pages(u64 bytes, bool dense = false);

}  // namespace lanewise::machine
