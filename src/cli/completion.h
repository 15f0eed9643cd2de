#pragma once

#include <span>
#include <string>

namespace lanewise::cli {

/// What the scripts in packaging/completions ask, as `lanewise __complete WORD...`. The last word is the unfinished
/// one. The answer is a line that says `files`, `folders`, `program` (what follows "--") or `words`; after `words`, a
/// line for each choice, with a tab and its description.
std::string complete(std::span<const std::string> words);

}  // namespace lanewise::cli
