#pragma once

#include "toolchain/source.h"

namespace lanewise::toolchain {

struct HipBuild {
  std::string file;  // an x86 object file that embeds the kernels or, if the source has a `main`, an executable
  bool is_program = false;
};

/// Builds with the first installed hipcc that knows the target. Throws InputError with the compiler's messages, or with
/// how to get one.
HipBuild compile_hip(const Source& source, const BuildOptions& options, Warnings& warnings);

}  // namespace lanewise::toolchain
