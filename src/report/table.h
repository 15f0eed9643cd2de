#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"

namespace lanewise::report {

/// Columns of text, each as wide as its widest cell.
class Table {
 public:
  /// A heading that starts with '>' aligns its column to the right. If all are blank, there is no line of headings.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  std::string text(std::string_view indent = "") const;

 private:
  std::vector<bool> right_;
  std::vector<std::vector<std::string>> rows_;
};

/// "1,179,648".
std::string format_count(u64 count);
/// Three digits and a unit: "32.5 us".
std::string format_seconds(double seconds);
/// "16x16", without trailing ones.
std::string format_dim3(Dim3 size);

}  // namespace lanewise::report
