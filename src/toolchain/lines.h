#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"

// What the steps that clean a text share. A step may empty a line, but adds and removes none.
namespace lanewise::toolchain {

using Lines = std::vector<std::string>;

inline Lines lines_of(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

constexpr bool is_name_character(char c) { return is_word_character(c) || c == '.' || c == '$'; }

inline std::string_view leading(std::string_view text, bool (*belongs)(char)) {
  return {text.begin(), std::ranges::find_if_not(text, belongs)};
}

}  // namespace lanewise::toolchain
