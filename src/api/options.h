#pragma once

#include "base/settings.h"

namespace lanewise::api {

/// Reads a C caller's list. `known` names the options allowed, between spaces, with '=' after each that takes a value:
/// "--engine= --no-cache". Throws InputError.
Settings parse_options(const char* const* options, std::string_view known);

}  // namespace lanewise::api
