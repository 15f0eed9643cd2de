#include "cli/output_files.h"

#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"

namespace lanewise::cli {
namespace {

namespace fs = std::filesystem;

/// The same for all of a file's names. Null for a device or a pipe, which many may share.
std::optional<fs::path> identity(const std::string& path) {
  if (path.empty() || path == "-" || is_stream(path)) return {};
  std::error_code error;
  const fs::path whole = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? std::nullopt : std::optional(whole);
}

/// Of "ARG=FILE". Empty if it has another form.
std::string after_name(const std::string& text) {
  const std::size_t at = text.find('=');
  return at == text.npos ? "" : text.substr(at + 1 + (text[at + 1] == '@'));
}

}  // namespace

void check_outputs(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  std::map<fs::path, std::string> uses;
  const auto reads = [&](const std::string& path) {
    if (const auto file = identity(path); file && file_exists(path)) uses.try_emplace(*file, "an input");
  };
  // A type and a shape may follow the name, or the rest of a structure.
  const auto reads_array = [&](const std::string& text) {
    for (std::size_t end = 0; end != text.npos;) reads(text.substr(0, end = text.find_first_of(":,}", end + 1)));
  };
  const auto writes = [&](std::string_view option, const std::string& path) {
    const std::optional<fs::path> file = identity(path);
    if (!file) return;
    if (const auto [use, is_new] = uses.try_emplace(*file, fmt::format("written by {}", option)); !is_new)
      throw InputError("{} would replace {}, which is {}", option, path, use->second);
  };
  for (const std::string& operand : invocation.operands) reads(operand);
  if (invocation.program && !invocation.program->empty()) reads(invocation.program->front());
  for (const char* option : {"--gpu", "--suppressions", "--commands", "--triton-metadata"}) {
    for (const std::string& path : settings.all(option)) reads(path);
  }
  for (const std::string& text : settings.all("--expect")) reads_array(after_name(text));
  for (const std::string& text : settings.all("--save")) writes("--save", after_name(text));
  for (const char* option : {"--arg", "--set"}) {
    for (const std::string& text : settings.all(option)) {
      for (std::size_t at = 0; (at = text.find('@', at)) != text.npos;) reads_array(text.substr(++at));
    }
  }
  for (const std::string_view option : {"--json", "--html", "--csv", "--sarif", "--perfetto"}) {
    const std::optional<std::string> path = settings.text(option);
    if (!path || (option == "--json" && path == "-")) continue;
    check_writable(*path);
    writes(option, *path);
  }
}

}  // namespace lanewise::cli
