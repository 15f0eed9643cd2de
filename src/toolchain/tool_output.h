#pragma once

#include "target/target.h"
#include "toolchain/lines.h"

namespace lanewise::toolchain {

/// Leaves one GPU's assembly of what a compiler or llvm-objdump wrote: that for `wanted` or, if it is null, the first.
void extract_code(Lines& lines, const target::Target* wanted, std::string_view file);

}  // namespace lanewise::toolchain
