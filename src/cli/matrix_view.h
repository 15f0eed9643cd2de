#pragma once

#include <string>

#include "report/json.h"
#include "semantics/matrix/layout.h"

namespace lanewise::cli {

/// One matrix instruction on one target, as `lanewise matrix` shows it.
struct MatrixView {
  std::string mnemonic;
  semantics::matrix::Shape shape;
  const target::Target* target;
  u32 lanes;

  semantics::matrix::Layout layout() const { return {shape, target->isa, lanes}; }

  report::Json json(bool with_cells) const;
  std::string text() const;
  /// A self-contained page.
  std::string html() const;
};

}  // namespace lanewise::cli
