#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"

// Nothing here depends on the locale.
namespace lanewise {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
constexpr bool is_hex_digit(char c) { return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f'); }
constexpr bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
/// Keeps empty pieces, so there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator = ", ");
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// " (did you mean 'x'?)" if one of `choices` is close to `given`, else nothing.
std::string suggestion(std::string_view given, std::span<const std::string> choices);
/// "1 wave", "2 waves".
std::string counted(u64 count, std::string_view noun);
/// "512 B", "1.5 KiB", "24 GiB".
std::string format_bytes(u64 bytes);
/// With control characters escaped, so that a name from a file cannot steer a terminal. Keeps newlines and tabs.
std::string printable(std::string_view text);

/// The whole of `text` as a decimal, 0x or 0b number.
std::optional<u64> parse_unsigned(std::string_view text);
/// The whole of `text` as a decimal or hexadecimal floating-point number, inf or nan.
std::optional<double> parse_double(std::string_view text);
/// "4096", "512M", "1.5GiB"; each unit is a power of 1024.
std::optional<u64> parse_bytes(std::string_view text);

/// Whether `text` matches a pattern with *, ? and [...].
bool matches_glob(std::string_view pattern, std::string_view text);

/// A text file's bytes as UTF-8 with '\n' ending each line: from UTF-16 or -32 too, and without a byte-order mark.
std::string decode_text(std::string_view bytes);

}  // namespace lanewise
