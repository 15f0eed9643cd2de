#include "profile/formula.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace lanewise::profile {
namespace {

struct Reader {
  std::string_view rest;
  const std::function<double(std::string_view)>& value_of;
  std::string numbers;

  bool take(std::string_view symbol) {
    if (!rest.starts_with(symbol)) return false;
    rest.remove_prefix(symbol.size());
    numbers += symbol;
    return true;
  }

  double until(std::string_view closing) {
    const double value = sum();
    take(closing);
    return value;
  }

  double factor() {
    if (take("(")) return until(")");
    if (take("round(")) return std::round(until(")"));
    if (const bool least = take("min("); least || take("mod(")) {
      const double first = until(", "), second = until(")");
      return least ? std::min(first, second) : std::fmod(first, second);
    }
    const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
    rest.remove_prefix(word.size());
    const double value = is_digit(word.at(0)) ? *parse_double(word) : value_of(word);
    numbers += value == std::round(value) ? fmt::format("{:.0f}", value) : fmt::format("{:.9g}", value);
    return value;
  }

  double product() {
    for (double value = factor();;) {
      if (take(" * ")) {
        value *= factor();
      } else if (take(" / ")) {
        const double divisor = factor();
        value = divisor == 0 ? NAN : value / divisor;
      } else {
        return value;
      }
    }
  }

  double sum() {
    for (double value = product();;) {
      if (take(" + ")) {
        value += product();
      } else if (take(" - ")) {
        value -= product();
      } else {
        return value;
      }
    }
  }
};

}  // namespace

Worked work_out(std::string_view formula, const std::function<double(std::string_view)>& value_of) {
  Reader reader{formula, value_of};
  const double value = reader.sum();
  return {value, std::move(reader.numbers)};
}

}  // namespace lanewise::profile
