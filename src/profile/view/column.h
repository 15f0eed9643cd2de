#pragma once

#include <span>
#include <string>

#include "report/report.h"

namespace lanewise::profile {

/// One profile among those that are shown together. `profile` has just one.
struct Column {
  std::string label;  // what sets it apart: "mi300x wave64"
  report::Report report;
  bool saved = false;  // it was read from a file
  bool baseline = false;
};
using Columns = std::span<const Column>;

}  // namespace lanewise::profile
