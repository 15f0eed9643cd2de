#pragma once

#include <string>

#include "base/types.h"

namespace lanewise {

struct SourceLine {
  std::string file;  // as the compiler was given it
  u32 line = 0;
  u32 column = 0;    // zero if unknown
  std::string path;  // the same file, from the root

  bool operator==(const SourceLine&) const = default;
};

/// A line in a function that may have been inlined.
struct SourceFrame {
  std::string function;
  SourceLine line;
};

}  // namespace lanewise
