#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace lanewise::report {

/// JSON, or any piece of it, made safe in a page's script element. '<' is only ever in a string, and only it could end
/// the element.
inline std::string escape_for_script(std::string_view json) { return replace_all(json, "<", "\\u003c"); }

}  // namespace lanewise::report
