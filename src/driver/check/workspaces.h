#pragma once

#include <map>
#include <set>

#include "driver/program/buffers.h"
#include "driver/program/order.h"
#include "launch/footprint.h"
#include "launch/undefined_results.h"
#include "report/report.h"

namespace lanewise::driver {

/// Learns whether the undefined results that launches store are only the padding of workspaces: device memory that
/// later launches read without using them, and that the program never copies.
class Workspaces {
 public:
  launch::UndefinedResults results;

  void on_operation(const Operation& operation, const Buffers& buffers);
  void on_free(const Buffer& buffer);
  void on_launch_end(const launch::Footprint& footprint, const report::Report& report, const Buffers& buffers);
  /// For when the program has ended: how many such stores were reported, or zero if any of them may matter.
  u64 harmless_stores() const;

 private:
  struct Holder {
    u64 end;
    bool has_been_read = false;  // since the last such store
  };

  std::map<u64, Holder> holders_;  // the buffers that have had such results, by address
  std::map<u64, u64> copied_;      // the buffers that have been a copy's source, and their ends
  u64 stores_ = 0;
};

}  // namespace lanewise::driver
