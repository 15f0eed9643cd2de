#pragma once

#include <string>
#include <string_view>

namespace lanewise::cli {

/// lanewise(1) in roff, from the tables behind `--help`. The build gets it from `lanewise __man`.
std::string man_page(std::string_view version);

}  // namespace lanewise::cli
