#pragma once

#include <mutex>

#include "lanewise.h"
#include "profile/view/column.h"

struct lanewise_report {
  lanewise::profile::Column column;
  bool is_profile = false;

  mutable std::mutex mutex;
  mutable std::optional<std::string> json, text, html;
};

namespace lanewise::api {

/// Gives the report to a caller who asked for it, and throws a Failure if it has findings.
void conclude(report::Report report, bool is_profile, lanewise_report** wanted);

}  // namespace lanewise::api
