#pragma once

// What the names in an expression mean. Each function gives an empty Expression for a name that is not of its kind.

#include <string>
#include <vector>

#include "debug/expression.h"

namespace lanewise::debug {

/// "v2", "s[0:1]", "ttmp4", "vcc_lo", "pc". Throws InputError for one that the wave does not have.
Expression find_register(std::string_view name, const trace::Names& names);
/// A buffer or an argument: "x", "n", "kernarg.alpha", "packet.grid_size_x".
Expression find_variable(std::string_view name, const trace::Names& names);
/// "lane", "workgroup.x", "lds", "vmcnt".
Expression find_built_in(std::string_view name, const trace::Names& names);

/// For hints. It leaves out the numbered registers.
std::vector<std::string> known_names(const trace::Names& names);

}  // namespace lanewise::debug
