#include "base/source_files.h"

#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace lanewise {

const std::vector<std::string>& SourceFiles::lines(const std::string& path) {
  constexpr u64 kLargestFile = 16 << 20;
  const auto [place, is_new] = files_.try_emplace(path);
  std::vector<std::string>& lines = place->second;
  // The path may name anything, such as a pipe that never ends.
  if (std::error_code error; !is_new || path == "-" || !std::filesystem::is_regular_file(path, error)) return lines;
  try {
    const std::string text = read_text(path, kLargestFile);
    for (const std::string_view line : split(text, '\n')) lines.emplace_back(line);
    lines.pop_back();  // nothing follows the last newline
  } catch (const InputError&) {
    lines.clear();
  }
  return lines;
}

}  // namespace lanewise
