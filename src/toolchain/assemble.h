#pragma once

#include <string>

#include "toolchain/source.h"

namespace lanewise::toolchain {

/// The kernel that `assemble_snippet` makes.
inline constexpr std::string_view kSnippetKernel = "__lanewise_snippet";
inline constexpr u32 kSnippetScratchBytes = 4096;  // for each lane

/// Assembles whole kernels, in this process, into a relocatable code object. Throws InputError with LLVM's messages.
/// LLVM aborts on some malformed text, so call it through run_isolated on what a user wrote.
std::string assemble(const Source& source, const BuildOptions& options);

/// Likewise for bare instructions. They start at address 0, an s_endpgm follows them, and they become a kernel that has
/// every register, `lds_bytes` of LDS and some scratch memory. Denormals are kept, and IEEE mode is on.
std::string assemble_snippet(const Source& source, const BuildOptions& options, u32 lds_bytes);

}  // namespace lanewise::toolchain
