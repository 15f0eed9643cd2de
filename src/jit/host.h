#pragma once

#include <string>

#include "base/types.h"

namespace lanewise::jit {

/// The CPU that code is generated for.
struct Host {
  std::string triple, cpu, features;
  u32 slice_lanes = 8;
  u32 vector_registers = 16;
  bool is_x86 = false;
  bool has_avx2 = false;  // with FMA

  bool has_avx512() const { return slice_lanes == 16; }

  /// `cpu` is one of LLVM's names, or empty for the one at hand. Throws InputError if this machine cannot run its code.
  static Host named(const std::string& cpu);
};

}  // namespace lanewise::jit
