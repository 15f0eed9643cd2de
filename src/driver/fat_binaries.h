#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "driver/session.h"
#include "object/bundle.h"

// GPU code on its way from a program into HIP.
namespace lanewise::driver {

/// By the runtime's rules, which take no sibling's code.
bool has_code_for(const object::BundleEntry& entry, const target::Target& target);
/// "app has code for gfx90a, gfx942, but ...".
std::string describe_mismatch(std::string_view file, std::span<const std::string> held, const target::Gpu& gpu);

/// What to tell this process's runtime that the card is. ROCm before 6.4 rejects gfx950, and is told gfx942.
const target::Target* presented_target(const target::Gpu& gpu);

/// For a bundle or a code object in the program's memory. Warns if it has nothing for the card, and returns what to
/// give HIP in its place, which is usually the same.
const void* adapt_image(Session& session, const void* image);
/// Likewise for a module's file, but null where HIP can read that itself.
const void* adapt_file(Session& session, const char* path);

/// gfx950 code relabelled as gfx942's, so that an old runtime loads it.
std::string disguise(std::string_view code_object);
/// Undoes that, and leaves other code as it is.
std::string undisguise(std::string_view code_object);

}  // namespace lanewise::driver
