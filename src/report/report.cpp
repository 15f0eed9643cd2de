#include "report/report.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "report/table.h"

namespace lanewise::report {
namespace {

Dim3 dim3_from_json(const Json& json) {
  const auto sizes = json.items();
  return sizes.size() == 3 ? Dim3{u32(sizes[0].number()), u32(sizes[1].number()), u32(sizes[2].number())} : Dim3{};
}

Launch launch_from_json(const Json& json) {
  Launch launch{.id = json.at("id").number(),
                .kernel = json.at("kernel").text(),
                .grid = dim3_from_json(json.at("grid")),
                .block = dim3_from_json(json.at("block")),
                .wave_instructions = json.at("wave_instructions").number(),
                .compile_seconds = json.at("host_seconds").at("compile").real(),
                .execute_seconds = json.at("host_seconds").at("execute").real()};
  if (json.has("pid")) launch.pid = json.at("pid").number();
  for (const Json& mnemonic : json.at("approximate").items()) launch.approximate.push_back(mnemonic.text());
  const Json known = to_json(launch);
  for (const auto& [key, value] : json.entries()) {
    if (!known.has(key)) launch.details[key] = value;
  }
  return launch;
}

std::string launch_line(const Launch& launch, const Json& gpu) {
  const std::string compiling =
      launch.compile_seconds > 0 ? fmt::format(", after {} compiling", format_seconds(launch.compile_seconds)) : "";
  return fmt::format("{} on {} ({}): grid {}, block {}; {} wave instructions in {} of host time{}\n", launch.kernel,
                     gpu.at("name").text(), gpu.at("target").text(), format_dim3(launch.grid),
                     format_dim3(launch.block), format_count(launch.wave_instructions),
                     format_seconds(launch.execute_seconds), compiling);
}

std::string kernel_table(std::span<const Launch> launches, const Json& gpu) {
  struct Total {
    u64 launches = 0, instructions = 0;
    double seconds = 0;
  };
  std::map<std::string_view, Total> totals;
  for (const Launch& launch : launches) {
    Total& total = totals[launch.kernel];
    ++total.launches;
    total.instructions += launch.wave_instructions;
    total.seconds += launch.compile_seconds + launch.execute_seconds;
  }
  Table table({">launches", ">wave instructions", ">host time",
               fmt::format("kernel, on {} ({})", gpu.at("name").text(), gpu.at("target").text())});
  for (const auto& [kernel, total] : totals) {
    table.add({format_count(total.launches), format_count(total.instructions), format_seconds(total.seconds),
               std::string(kernel)});
  }
  return table.text();
}

}  // namespace

void Report::warn(std::string warning) {
  if (std::ranges::find(warnings, warning) == warnings.end()) warnings.push_back(std::move(warning));
}

void Report::merge(Report other) {
  if (gpu.is_null()) gpu = std::move(other.gpu);
  if (other.launches) {
    if (!launches) launches.emplace();
    std::ranges::move(*other.launches, std::back_inserter(*launches));
  }
  std::ranges::move(other.findings, std::back_inserter(findings));
  for (std::string& warning : other.warnings) warn(std::move(warning));
  for (const auto& [key, value] : other.details.entries()) {
    if (!details.at(key).is_array()) {
      details[key] = value;
      continue;
    }
    for (const Json& item : value.items()) details[key].push(item);
  }
  text += other.text;
}

Json to_json(const target::Gpu& gpu) {
  return Json::Object{{"name", gpu.name},
                      {"target", gpu.target->name},
                      {"compute_units", gpu.compute_units},
                      {"shaders", gpu.shaders()},
                      {"clock_mhz", gpu.clock_mhz}};
}

Json to_json(const Launch& launch) {
  Json json = Json::Object{
      {"id", launch.id},
      {"kernel", launch.kernel},
      {"grid", launch.grid},
      {"block", launch.block},
      {"wave_instructions", launch.wave_instructions},
      {"host_seconds", Json::Object{{"compile", launch.compile_seconds}, {"execute", launch.execute_seconds}}},
      {"approximate", Json::list(launch.approximate)}};
  if (launch.pid) json["pid"] = *launch.pid;
  for (const auto& [key, value] : launch.details.entries()) json[key] = value;
  return json;
}

Json to_json(const Report& report) {
  Json json = Json::Object{{"schema", kSchema}};
  if (!report.gpu.is_null()) json["gpu"] = report.gpu;
  if (report.launches) {
    Json& launches = json["launches"] = Json::Array{};
    for (const Launch& launch : *report.launches) launches.push(to_json(launch));
  }
  for (const auto& [key, value] : report.details.entries()) json[key] = value;
  if (report.launches || !report.findings.empty()) {
    Json& findings = json["findings"] = Json::Array{};
    for (const Finding& finding : report.findings) findings.push(to_json(finding));
  }
  if (!report.warnings.empty()) json["warnings"] = Json::list(report.warnings);
  return json;
}

void write_json(const Report& report, const Sink& sink) {
  const std::string text = to_json(report).pretty();
  if (!report.long_list) return sink(text);
  sink(fmt::format("{},\n  \"{}\": [", trim(text.substr(0, text.rfind('}'))), report.long_list->key));
  std::size_t comma = 1;
  report.long_list->items->read([&](std::string_view piece) { sink(piece.substr(std::exchange(comma, 0))); });
  sink("\n  ]\n}\n");
}

Report report_from_json(const Json& json, std::string_view origin) {
  if (!json.has("schema")) throw InputError("{} is not a report of lanewise's: it has no \"schema\"", origin);
  if (json.at("schema").real() != kSchema) {
    throw InputError("{} has schema {}, and lanewise reads schema {}", origin, json.at("schema").dump(), kSchema);
  }
  Report report;
  for (const auto& [key, value] : json.entries()) {
    if (key == "gpu") {
      report.gpu = value;
    } else if (key == "launches") {
      std::ranges::transform(value.items(), std::back_inserter(report.launches.emplace()), launch_from_json);
    } else if (key == "findings") {
      std::ranges::transform(value.items(), std::back_inserter(report.findings), finding_from_json);
    } else if (key == "warnings") {
      std::ranges::transform(value.items(), std::back_inserter(report.warnings), &Json::text);
    } else if (key != "schema") {
      report.details[key] = value;
    }
  }
  return report;
}

std::string summary(const Report& report) {
  if (!report.launches || report.launches->empty()) return "";
  const std::vector<Launch>& launches = *report.launches;
  // A profile has its own table, by modelled time.
  std::string text = launches.size() == 1                ? launch_line(launches[0], report.gpu)
                     : launches[0].details.has("timing") ? ""
                                                         : kernel_table(launches, report.gpu);
  std::set<std::string> approximate;
  for (const Launch& launch : launches) approximate.insert(launch.approximate.begin(), launch.approximate.end());
  if (approximate.empty()) return text;
  return text + fmt::format("within the ISA's stated error, not bit-exact: {}\n",
                            join(std::vector(approximate.begin(), approximate.end())));
}

}  // namespace lanewise::report
