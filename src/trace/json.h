#pragma once

#include "report/json.h"
#include "trace/listing.h"
#include "trace/text.h"

namespace lanewise::trace {

/// Whole registers by name, as the report has them: {"s0": 5, "v2": [0, 1], "vcc": "0x0"}.
report::Json registers_json(const std::vector<Held>& registers, const Names& names);

/// One of the report's "steps".
report::Json to_json(const Record& record, const Names& names, Listing& listing);

}  // namespace lanewise::trace
