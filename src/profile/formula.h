#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace lanewise::profile {

struct Worked {
  double value = 0;     // NaN where it divides by zero
  std::string numbers;  // the formula, with each name's value in its place
};

/// Works out one of lanewise's own formulas: names, whole numbers, + - * /, brackets, min(a, b), mod(a, b) and
/// round(a). So what a report shows as a row's formula is what gave its value.
Worked work_out(std::string_view formula, const std::function<double(std::string_view)>& value_of);

}  // namespace lanewise::profile
