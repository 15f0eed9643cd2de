#include "profile/baseline.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "profile/view/format.h"
#include "report/table.h"

namespace lanewise::profile {
namespace {

using report::Json;

std::string gpu_of(const Column& column) { return column.report.gpu.at("name").text(); }

u64 wave_size_of(const Column& column) {
  const std::vector<KernelTotal> kernels = kernels_by_time(column.report);
  return kernels.empty() ? 0 : kernels[0].longest->details.at("occupancy").at("wave_size").number();
}

Column column_from(const Json& json, const std::string& path) {
  Column column{json.has("label") ? json.at("label").text() : path, report::report_from_json(json, path), true};
  const std::vector<KernelTotal> kernels = kernels_by_time(column.report);
  if (kernels.empty() || std::ranges::any_of(kernels, [](const KernelTotal& k) { return !(k.seconds > 0); })) {
    throw InputError("{} has no modelled times: write it with `lanewise profile --json`", path);
  }
  return column;
}

void warn_of_differences(const report::Launch& before, const report::Launch& after, report::Report& report) {
  for (const char* key : {"clock_mhz", "cache_state"}) {
    const Json &was = before.details.at("timing").at(key), &is = after.details.at("timing").at(key);
    if (was.dump() != is.dump())
      report.warn(fmt::format("times are compared across a change of {}, from {} to {}", key, was.dump(), is.dump()));
  }
}

}  // namespace

std::vector<Column> read_columns(const std::string& path) {
  constexpr u64 kLargestReport = u64{1} << 32;
  const Json json = Json::parse(read_text(path, kLargestReport), path);
  if (!json.has("reports")) return {column_from(json, path)};
  std::vector<Column> columns;
  for (const Json& part : json.at("reports").items()) {
    if (!part.at("baseline").boolean()) columns.push_back(column_from(part, path));
  }
  if (columns.empty()) throw InputError("{} holds no profile", path);
  return columns;
}

Json to_json(const Column& column) {
  Json json = to_json(column.report);
  json["label"] = column.label;
  json["baseline"] = column.baseline;
  return json;
}

std::optional<double> allowed_slowdown(const Settings& settings) {
  const std::optional<std::string> text = settings.text("--fail-over");
  if (!text) return std::nullopt;
  const std::optional<double> percent =
      parse_double(std::string_view(*text).substr(0, text->size() - text->ends_with('%')));
  if (!percent || !std::isfinite(*percent) || *percent < 0) {
    throw InputError("--fail-over takes a percentage, such as 5%, not '{}'", *text);
  }
  return percent;
}

const Column& find_baseline(Columns baselines, const Column& column, std::string_view path) {
  std::vector<const Column*> matches;
  std::vector<std::string> labels;
  for (const Column& baseline : baselines) {
    labels.push_back(fmt::format("'{}' on {}", baseline.label, gpu_of(baseline)));
    if (gpu_of(baseline) == gpu_of(column)) matches.push_back(&baseline);
  }
  const auto narrow = [&](const auto& key) {
    const auto differs = [&](const Column* match) { return key(*match) != key(column); };
    if (!std::ranges::all_of(matches, differs)) std::erase_if(matches, differs);
  };
  narrow([](const Column& each) { return each.label; });
  narrow(wave_size_of);
  if (matches.size() == 1) return *matches[0];
  throw InputError("{} has {} profile to compare with '{}' on {}: it holds {}", path,
                   matches.empty() ? "no" : "more than one", column.label, gpu_of(column), join(labels));
}

std::vector<report::Finding> slowdowns(const Column& before, const Column& after, double percent, Pairing pairing,
                                       report::Report& report) {
  const std::vector<KernelTotal> old_kernels = kernels_by_time(before.report), kernels = kernels_by_time(after.report);
  const bool lone = pairing == Pairing::kLoneOrByName && old_kernels.size() == 1 && kernels.size() == 1;
  std::vector<report::Finding> findings;
  bool compared = false;
  for (const KernelTotal& kernel : kernels) {
    const auto old = lone ? old_kernels.begin() : std::ranges::find(old_kernels, kernel.name, &KernelTotal::name);
    if (old == old_kernels.end()) {
      report.warn(fmt::format("'{}' has no kernel '{}' to compare with", before.label, kernel.name));
      continue;
    }
    compared = true;
    if (gpu_of(before) == gpu_of(after)) warn_of_differences(*old->longest, *kernel.longest, report);
    const double growth = 100 * (kernel.seconds / old->seconds - 1);
    if (growth <= percent) continue;
    findings.push_back({.kind = "slower",
                        .message = fmt::format("'{}' takes {} against {} for '{}': {:.1f}% more, where {}% is allowed",
                                               after.label, report::format_seconds(kernel.seconds),
                                               report::format_seconds(old->seconds), before.label, growth, percent),
                        .kernel = kernel.name,
                        .details = Json::Object{{"label", after.label},
                                                {"seconds", kernel.seconds},
                                                {"baseline_seconds", old->seconds},
                                                {"percent", growth}}});
  }
  if (!compared && after.report.findings.empty()) {
    throw InputError("'{}' and '{}' have no kernel in common", before.label, after.label);
  }
  return findings;
}

}  // namespace lanewise::profile
