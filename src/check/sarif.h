#pragma once

#include <span>
#include <string_view>

#include "report/finding.h"

namespace lanewise::check {

/// A SARIF 2.1.0 log of one run. Code without source lines is placed in `artifact`, the file or program that ran.
report::Json to_sarif(std::span<const report::Finding> findings, std::string_view version, std::string_view artifact);

}  // namespace lanewise::check
