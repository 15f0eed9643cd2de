#pragma once

#include <map>
#include <string>

#include "base/files.h"
#include "object/image.h"

namespace lanewise::object {

/// The DWARF sections by name, without the dot: decompressed, and with the addresses of `image`. Throws InputError.
std::map<std::string, Bytes> read_debug_sections(std::string_view elf, const Image& image);

}  // namespace lanewise::object
