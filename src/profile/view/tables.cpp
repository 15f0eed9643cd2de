#include "profile/view/tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "report/table.h"

namespace lanewise::profile {
namespace {

using report::Json;
using report::Table;

constexpr std::size_t kWidth = 100;

std::string note_line(const Json& row) {
  return "  " + wrapped(fmt::format("{}: {}", row.at("metric").text(), row.at("note").text()), 4);
}

std::string speed_of_light_table(const Json& launch, Sources& /*sources*/) {
  Table table({"metric", ">value", "unit", ">peak", ">of peak", ""});
  std::string notes;
  for (const Json& row : launch.at("speed_of_light").items()) {
    table.add({row.at("metric").text(), format_figure(row.at("value")), row.at("unit").text(),
               format_figure(row.at("peak")), format_percent(row.at("percent")), bar(row.at("percent").real())});
    if (row.has("note") && (row.at("id").text() == "valu_flops" || row.at("percent").real() > 100))
      notes += note_line(row);
  }
  return table.text("  ") + notes;
}

std::string formulas_table(const Json& launch, Sources& /*sources*/) {
  std::string text;
  for (const Json& row : launch.at("speed_of_light").items()) {
    text += fmt::format("  {}\n", row.at("metric").text());
    for (const auto& [figure, formula] : {std::pair("value", "formula"), std::pair("peak", "peak_formula")}) {
      if (!row.has(formula)) continue;
      text +=
          fmt::format("    {:6} ", figure) + wrapped(fmt::format("{} = {} {}", row.at(formula).text(),
                                                                 format_figure(row.at(figure)), row.at("unit").text()),
                                                     11);
    }
  }
  return text;
}

std::string flops_table(const Json& launch, Sources& /*sources*/) {
  if (launch.at("flops").items().empty()) return "  none\n";
  Table table({"metric", ">operations", ">value", "unit", ">peak", ">of peak", "against"});
  std::string notes;
  for (const Json& row : launch.at("flops").items()) {
    std::vector<std::string> cells = {row.at("metric").text(), format_figure(row.at("operations")),
                                      format_figure(row.at("value")), row.at("unit").text()};
    for (const Json& peak : row.at("peaks").items()) {
      cells.insert(cells.end(), {format_figure(peak.at("peak")), format_percent(peak.at("percent")),
                                 fmt::format("{}: {} a CU a cycle", peak.at("name").text(),
                                             format_figure(peak.at("per_cu_cycle")))});
      table.add(std::exchange(cells, std::vector<std::string>(4)));
    }
    if (row.has("note")) notes += note_line(row);
  }
  return table.text("  ") + notes;
}

std::string memory_table(const Json& launch, Sources& /*sources*/) {
  Table table({"level", ">requests", ">hits", ">bytes", ">GB/s", ">peak", ">busy", ">operations a byte"});
  for (const Json& level : launch.at("memory").items()) {
    Json intensity, hits;
    for (const Json& point : launch.at("roofline").at("levels").items()) {
      if (point.at("id").text() == level.at("id").text()) intensity = point.at("intensity");
    }
    if (level.has("hits")) hits = 100 * level.at("hits").real() / level.at("requests").real();
    table.add({level.at("name").text(), format_figure(level.at("requests")), format_percent(hits),
               format_bytes(level.at("bytes").number()), format_figure(level.at("rate")),
               format_figure(level.at("peak")), format_percent(level.at("busy_percent")), format_figure(intensity)});
  }
  return table.text("  ");
}

std::string counters_table(const Json& launch, Sources& /*sources*/) {
  Table table({"", ">", ""});
  for (const auto& [name, value] : launch.at("counters").entries()) {
    const bool modelled = std::ranges::count(launch.at("modelled_counters").items(), name, &Json::text) > 0;
    table.add({name, report::format_count(value.number()), modelled ? "modelled" : "counted"});
  }
  return table.text("  ");
}

std::string hotspot_table(const Json& rows, std::string_view what, Sources& sources) {
  if (rows.items().empty()) return "  none: the code has no line information, so build it with -g\n";
  Table table({">time", ">executions", ">lanes", ">coalesced", ">conflicts", "stalled for", "", std::string(what)});
  for (const Json& row : rows.items()) {
    const auto stalls = row.at("stalls").entries();
    const auto longest = std::ranges::max_element(stalls, {}, [](const auto& stall) { return stall.second.real(); });
    const auto figure = [&](std::string_view key, std::string_view unit) {
      return row.has(key) ? format_figure(row.at(key)) + std::string(unit) : "";
    };
    table.add({format_percent(row.at("percent")), figure("executions", ""), figure("active_lanes", ""),
               figure("coalescing_percent", "%"), figure("bank_conflict_ways", "-way"),
               longest == stalls.end() ? "" : spaced(longest->first), format_place(row),
               row.has("pc") ? row.at("instruction").text() : clipped(sources.line(row.at("source")), kWidth)});
  }
  return table.text("  ");
}

constexpr DetailTable kTables[] = {
    {"speed-of-light", "System Speed-of-Light", speed_of_light_table},
    {"formulas", "Speed-of-Light formulas", formulas_table},
    {"flops", "True FLOPs, over active lanes", flops_table},
    {"memory", "Memory and roofline (modelled)", memory_table},
    {"counters", "Counters", counters_table},
    {"lines", "Source lines (executions are counted, the rest modelled)",
     [](const Json& launch, Sources& sources) { return hotspot_table(launch.at("lines"), "source", sources); }},
    {"instructions", "Instructions (executions are counted, the rest modelled)",
     [](const Json& launch, Sources& sources) {
       return hotspot_table(launch.at("instructions"), "instruction", sources);
     }},
};

}  // namespace

std::span<const DetailTable> detail_tables() { return kTables; }

std::string wrapped(std::string_view text, std::size_t indent) {
  std::string lines;
  std::size_t column = indent;
  for (const std::string_view word : split(text, ' ')) {
    if (column != indent && column + 1 + word.size() > kWidth) {
      lines += "\n" + std::string(column = indent, ' ');
    } else if (column != indent) {
      lines += ' ', ++column;
    }
    lines += word, column += word.size();
  }
  return lines + "\n";
}

std::string clipped(std::string_view text, std::size_t width) {
  if (text.size() <= width) return std::string(text);
  std::size_t end = width - 3;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // not within a character
  return fmt::format("{}...", text.substr(0, end));
}

std::string bar(double percent) {
  constexpr double kFull = 20;
  return std::string(std::isfinite(percent) ? std::lround(std::clamp(percent, 0.0, 100.0) * kFull / 100) : 0, '#');
}

}  // namespace lanewise::profile
