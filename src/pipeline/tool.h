#pragma once

#include "launch/execute.h"
#include "pipeline/diagram.h"
#include "timing/timer.h"

namespace lanewise::pipeline {

/// Times a launch's first waves, alone on one CU or WGP.
class Tool final : public launch::Tool {
 public:
  Tool(const timing::Options& options, u32 waves) : options_(options), waves_(waves) {}

  void begin(launch::Launch& launch) override;
  void end(const launch::Launch& launch, const runtime::DispatchResult& run, report::Launch& entry,
           report::Report& report) override;

  /// Nothing after a fault.
  const std::optional<Diagram>& diagram() const { return diagram_; }

 private:
  timing::Options options_;
  u32 waves_;
  std::optional<timing::Timer> timer_;
  std::optional<Diagram> diagram_;
};

}  // namespace lanewise::pipeline
