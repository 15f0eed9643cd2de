#pragma once

#include <string>
#include <string_view>

namespace lanewise::capture {

/// The text of a device's printf. `message` has the format and then the arguments, each padded to whole 64-bit words:
/// a string in place, and anything else in one word. The text stops where the message stops making sense.
std::string format_printf(std::string_view message);

}  // namespace lanewise::capture
