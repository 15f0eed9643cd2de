#pragma once

#include <vector>

#include "profile/view/column.h"

namespace lanewise::profile {

/// Rows of text: the headings, and then a figure's name and its value in each column, with the change from the first.
std::vector<std::vector<std::string>> comparison_rows(Columns columns);
std::string comparison_text(Columns columns);

}  // namespace lanewise::profile
