#include "toolchain/clean.h"

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace lanewise::toolchain {
namespace {

using Lines = std::vector<std::string>;
using Names = std::set<std::string, std::less<>>;

constexpr std::pair<std::string_view, std::string_view> kTypography[] = {
    {"\u00a0", " "}, {"\u2002", " "}, {"\u2003", " "},  {"\u2007", " "},  {"\u2009", " "}, {"\u202f", " "},
    {"\u3000", " "}, {"\u200b", ""},  {"\u200e", ""},   {"\u2060", ""},   {"\ufeff", ""},  {"\u2212", "-"},
    {"\u2013", "-"}, {"\u2011", "-"}, {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"},
};

Lines lines_of(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool is_name_character(char c) { return is_word_character(c) || c == '.' || c == '$'; }

std::string_view leading(std::string_view text, bool (*belongs)(char)) {
  return {text.begin(), std::ranges::find_if_not(text, belongs)};
}

/// Only if every line has one and they rise; otherwise they may be labels or data.
void remove_line_numbers(Lines& lines) {
  const bool numeric_labels = std::ranges::any_of(lines, [](std::string_view line) {
    const std::size_t branch = line.find("branch");
    const std::string_view target =
        branch == line.npos ? "" : trim(line.substr(std::min(line.find_first_of(" \t", branch), line.size())));
    return !leading(target, is_digit).empty() &&
           starts_with_any(target.substr(leading(target, is_digit).size()), {"b", "f"});
  });
  Lines stripped;
  std::optional<u64> last;
  for (const std::string& line : lines) {
    std::string_view rest = trim(line);
    if (!rest.empty()) {
      const std::string_view digits = leading(rest, is_digit);
      const std::optional<u64> number = parse_unsigned(digits);
      if (!number || number <= last) return;
      last = number;
      rest.remove_prefix(digits.size());
      if (rest.starts_with(':') && numeric_labels) return;
      if (trim(rest).starts_with('|')) rest = trim(rest);
      if (starts_with_any(rest, {":", "|", ". ", ".\t", ")"}) || rest == ".") rest.remove_prefix(1);
      if (!rest.empty() && is_space(rest[0])) rest.remove_prefix(1);
    }
    stripped.emplace_back(rest);
  }
  lines = std::move(stripped);
}

void keep_one_target(Lines& lines, const target::Target* wanted, std::string_view file) {
  constexpr std::string_view kMark = "__CLANG_OFFLOAD_BUNDLE____";
  std::vector<std::string> found;
  bool bundled = false, keeping = true, kept = false;
  for (std::string& line : lines) {
    if (line.find(kMark) != line.npos) {
      const std::size_t at = line.find("-gfx");
      const bool starts = line.find("__START__") != line.npos && at != line.npos;
      const target::Target* code = nullptr;
      if (starts)
        code = target::find_target(found.emplace_back(trim(split(std::string_view(line).substr(at + 1), ':')[0])));
      keeping = !kept && code && (!wanted || runs_on(*code, *wanted));
      kept |= keeping;
      bundled = true;
      line.clear();
    }
    if (!keeping) line.clear();
  }
  if (bundled && !kept)
    throw InputError("{} has no code for {}; it has {}", file, wanted ? wanted->name : "a GPU that lanewise runs",
                     found.empty() ? "only the host's" : join(found));
}

/// Where the host's assembly was pasted around the GPU's, with nothing to mark the joins.
void drop_host_code(Lines& lines) {
  const auto is_directive = [](std::string_view name) {
    return [name](const std::string& line) { return trim(line).starts_with(name); };
  };
  const auto first = std::ranges::find_if(lines, is_directive(".amdgcn_target"));
  const auto last = std::find_if(first, lines.end(), is_directive(".end_amdgpu_metadata"));
  if (last == lines.end()) return;
  for (const std::span outside : {std::span(lines.begin(), first), std::span(last + 1, lines.end())}) {
    const auto is_host_code = [](const std::string& line) {
      return starts_with_any(trim(line), {"retq", "pushq", "movq"});
    };
    if (std::ranges::any_of(outside, is_host_code)) std::ranges::fill(outside, "");
  }
}

/// "0000000000001600 <saxpy>:" becomes a label, and headings go.
void undo_listing(std::string& line) {
  const std::string_view text = trim(line);
  const std::string_view after_address = trim(text.substr(leading(text, is_hex_digit).size()));
  if (text.find("file format elf64-amdgpu") != text.npos || text.starts_with("Disassembly of section") ||
      text == "...") {
    line.clear();
  } else if (after_address.starts_with('<') && after_address.ends_with(">:")) {
    const std::string_view name = after_address.substr(1, after_address.size() - 3);
    line = name.starts_with(".text") ? "" : fmt::format("\"{}\":", name);
  } else if (!text.empty() && is_digit(text[0]) && after_address.starts_with(':') &&
             std::ranges::any_of(leading(text, is_hex_digit), is_letter) && !text.starts_with("0b")) {
    line = std::string(after_address.substr(1));
  }
}

bool is_mnemonic(std::string_view word) {
  return starts_with_any(lower(word),
                         {"s_", "v_", "ds_", "flat_", "global_", "scratch_", "buffer_", "tbuffer_", "image_"});
}

bool is_register(std::string_view word) {
  return (starts_with_any(word, {"s", "v", "a"}) && std::ranges::all_of(word.substr(1), is_digit)) ||
         starts_with_any(word, {"vcc", "exec", "ttmp"}) || word == "m0" || word == "scc" || word == "off" ||
         word == "null";
}

/// The values that LLVM itself writes in capitals.
bool is_constant_name(std::string_view word) {
  return starts_with_any(word,
                         {"HW_REG_",    "MSG_",    "GS_OP_", "SYSMSG_", "BUF_",      "BYTE_",        "WORD_",
                          "DWORD",      "UNUSED_", "TH_",    "SCOPE_",  "VALU_DEP_", "TRANS32_DEP_", "SALU_CYCLE_",
                          "FMA_ACCUM_", "NO_DEP",  "SAME",   "NEXT",    "SKIP_",     "BITMASK_PERM", "BROADCAST",
                          "SWAP",       "REVERSE", "FFT",    "ROTATE",  "DST_ENABLE"}) ||
         word == "SRC0" || word == "SRC1" || word == "SRC2" || word == "DST";
}

/// In an instruction whose mnemonic is in capitals, any word but the user's own names; in others, only registers.
void lower_words(std::string& code, bool capitals, const Names& defined) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    const std::string_view word = leading(std::string_view(code).substr(at), is_name_character);
    const std::string small = lower(word);
    const bool swizzle = at > 0 && code[at - 1] == '(' && word == "QUAD_PERM",
               parameter = at > 0 && code[at - 1] == '\\';
    if (small != word && !parameter && !defined.contains(word) &&
        (is_register(small) || is_mnemonic(word) || (capitals && !is_constant_name(word) && !swizzle))) {
      code.replace(at, small.size(), small);
    }
    at += small.size();
  }
}

/// LLVM needs no commas, but would read "5 -3" as one operand.
void separate_operands(std::string& code) {
  if (code.find(',') != code.npos || code.find('(') != code.npos) return;
  const std::size_t first_operand = code.find_first_not_of(" \t", code.find_first_of(" \t"));
  for (std::size_t at = code.size() - 1; at < code.size() && at > first_operand; --at) {
    const bool opens = (code[at] == '-' || code[at] == '|') && is_space(code[at - 1]) && at + 1 < code.size() &&
                       !is_space(code[at + 1]);
    const char before = opens ? code[code.find_last_not_of(" \t", at - 1)] : ' ';
    if (is_word_character(before) || before == ']' || before == '|') code.insert(at - 1, ",");
  }
}

Names defined_names(const Lines& lines) {
  Names names;
  for (const std::string& line : lines) {
    std::string_view text = trim(line);
    const bool directive = starts_with_any(text, {".set", ".equ", ".macro"});
    if (directive) text = trim(text.substr(leading(text, is_name_character).size()));
    if (text.starts_with('"')) names.emplace(text.substr(1, text.rfind('"') - 1));
    const std::string_view name = leading(text, is_name_character);
    if (directive || starts_with_any(trim(text.substr(name.size())), {":", "="})) names.emplace(name);
  }
  return names;
}

/// Returns the comment that followed the instruction.
std::string clean_instruction(std::string& line, const Names& defined) {
  std::string_view text = trim(line);
  if (const std::size_t closes = text.find("*/");
      closes != text.npos && (closes < text.find("/*") || text.starts_with("/*"))) {
    text = trim(text.substr(closes + 2));
  }
  if (const std::size_t label = leading(text, is_name_character).size(); text.substr(label).starts_with(':')) {
    text = trim(text.substr(label + 1));
  }
  const std::string_view mnemonic = leading(text, is_name_character);
  if (!is_mnemonic(mnemonic) || defined.contains(mnemonic)) return "";
  const std::size_t start = text.data() - line.data();
  const std::size_t end = std::min({text.find_first_of(";#"), text.find("//"), text.find("/*"), text.size()});
  std::string code(text.substr(0, end)), comment(text.substr(end));
  lower_words(code, mnemonic != lower(mnemonic), defined);
  separate_operands(code);
  line = line.substr(0, start) + code + (comment.starts_with('#') ? "" : comment);
  return comment;
}

}  // namespace

std::string clean_pasted(std::string_view text) {
  std::string plain(text);
  if (std::ranges::any_of(plain, [](char c) { return u8(c) >= 0x80; })) {
    for (const auto& [from, to] : kTypography) plain = replace_all(plain, from, to);
  }
  Lines lines = lines_of(plain);
  for (std::string& line : lines) {
    for (std::size_t at = 0; (at = line.find("\033[", at)) != line.npos;) {  // a terminal's colours
      line.erase(at, std::min(line.find_first_not_of("0123456789;", at + 2), line.size()) + 1 - at);
    }
    if (trim(line).starts_with("```")) line.clear();
  }
  remove_line_numbers(lines);
  return join(lines, "\n");
}

std::string clean_assembly(const Source& source, const target::Target* wanted, Warnings& warnings) {
  Lines lines = lines_of(clean_pasted(source.text));
  keep_one_target(lines, wanted, source.name);
  drop_host_code(lines);
  if (source.text.find(".end_amdgpu_metadata") == std::string::npos) {
    std::ranges::for_each(lines, undo_listing);
  }
  const Names defined = defined_names(lines);
  bool in_metadata = false, warned = false;
  for (std::string& line : lines) {
    if (starts_with_any(trim(line), {".amdgpu_metadata", ".end_amdgpu_metadata"})) in_metadata = trim(line)[1] == 'a';
    if (in_metadata) continue;
    const std::string comment = clean_instruction(line, defined);
    if (comment.starts_with(';') && is_mnemonic(trim(comment.substr(1))) && !std::exchange(warned, true)) {
      warnings.push_back(fmt::format("{}:{}: ';' starts a comment, so '{}' does not run; give each instruction a line",
                                     source.name, &line - lines.data() + 1, trim(comment.substr(1))));
    }
  }
  return join(lines, "\n");
}

std::optional<std::string_view> find_directive(std::string_view text, std::string_view directive) {
  for (std::size_t at = 0; (at = text.find(directive, at)) != text.npos; at += directive.size()) {
    const std::size_t line = text.rfind('\n', at) + 1;
    const std::string_view rest = text.substr(at + directive.size());
    if (!trim(text.substr(line, at - line)).empty() || (!rest.empty() && is_name_character(rest[0]))) continue;
    return trim(rest.substr(0, rest.find_first_of("\n;/")));
  }
  return std::nullopt;
}

bool needs_preprocessor(std::string_view assembly) {
  return std::ranges::any_of(std::array{"#define", "#include", "#ifdef", "#ifndef", "#endif"},
                             [&](const char* directive) { return find_directive(assembly, directive).has_value(); });
}

}  // namespace lanewise::toolchain
