#include "profile/hotspots.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace lanewise::profile {
namespace {

using report::Json;
using timing::Unit;
using Group = std::vector<const Site*>;

u64 whole(double value) { return std::llround(value); }

double total(const Group& group, const std::function<double(const Site&)>& of) {
  double sum = 0;
  for (const Site* site : group) sum += of(*site);
  return sum;
}

/// An instruction without a line is a group of its own.
std::vector<Group> by_line(const Profile& profile) {
  std::map<std::pair<std::string_view, u64>, Group> lines;
  for (const Site& site : profile.sites) {
    lines[{site.source ? site.source->path : std::string_view(), site.source ? site.source->line : site.pc}].push_back(
        &site);
  }
  std::vector<Group> groups;
  groups.reserve(lines.size());
  for (auto& [line, group] : lines) groups.push_back(std::move(group));
  return groups;
}

Json source_json(const SourceLine& source) {
  return Json::Object{{"file", source.file}, {"line", source.line}, {"path", source.path}};
}

Json place_json(const Site& site) {
  Json json = Json::Object{{"pc", report::hex(site.pc)}, {"instruction", site.instruction.text}};
  if (site.source) json["source"] = source_json(*site.source);
  return json;
}

/// A figure that does not apply to any of the group's instructions is left out.
Json with_figures(Json json, const Group& group, double all_cost) {
  const auto of = [&](Unit unit, double Site::* field) {
    return total(group, [&](const Site& site) { return site.unit == unit ? site.*field : 0; });
  };
  const auto of_vectors = [&](double Site::* field) {
    return total(group, [&](const Site& s) {
      return s.is_vector_alu() || s.unit == Unit::vector_memory || s.unit == Unit::lds ? s.*field : 0;
    });
  };
  u64 executions = 0;
  for (const Site* site : group) executions += site->executions;
  json["executions"] = executions;
  json["cycles"] = whole(total(group, &Site::cost));
  json["percent"] = 100 * share(total(group, &Site::cost), all_cost);
  Json stalls = Json::Object{};
  for (u32 cause = 0; cause < timing::kCauses; ++cause) {
    const u64 cycles = whole(total(group, [&](const Site& site) { return site.stalls[cause]; }));
    if (cycles != 0) stalls[timing::kCauseNames[cause]] = cycles;
  }
  json["stalls"] = std::move(stalls);
  if (const double count = of_vectors(&Site::count); count > 0)
    json["active_lanes"] = of_vectors(&Site::active_lanes) / count;
  if (const double requests = of(Unit::vector_memory, &Site::lines); requests > 0) {
    json["requests"] = whole(requests);
    json["coalescing_percent"] = 100 * std::min(of(Unit::vector_memory, &Site::ideal_lines) / requests, 1.0);
    json["hit_percent"] = 100 * std::max(1 - of(Unit::vector_memory, &Site::line_misses) / requests, 0.0);
  }
  if (const double busy = of(Unit::lds, &Site::busy); busy > 0) {
    const double conflicts = of(Unit::lds, &Site::bank_conflicts);
    json["bank_conflict_cycles"] = whole(conflicts);
    json["bank_conflict_ways"] = share(busy, busy - conflicts);
  }
  return json;
}

}  // namespace

Json instruction_mix(const Profile& profile) {
  std::array<u64, timing::kUnits> counts{};
  for (const Site& site : profile.sites) counts[static_cast<u32>(site.unit)] += site.executions;
  Json json;
  for (u32 unit = 0; unit < timing::kUnits; ++unit) json[timing::kUnitNames[unit]] = counts[unit];
  return json;
}

Json stall_cycles(const Profile& profile) {
  Json json;
  for (u32 cause = 0; cause < timing::kCauses; ++cause) {
    json[timing::kCauseNames[cause]] = whole(profile.stalls(static_cast<timing::Cause>(cause)));
  }
  return json;
}

Json instruction_rows(const Profile& profile) {
  const double all_cost = profile.sum(&Site::cost);
  Json rows = Json::Array{};
  for (const Site& site : profile.sites) rows.push(with_figures(place_json(site), {&site}, all_cost));
  return rows;
}

Json line_rows(const Profile& profile) {
  const double all_cost = profile.sum(&Site::cost);
  Json rows = Json::Array{};
  for (const Group& group : by_line(profile)) {
    if (const auto& source = group[0]->source) {
      rows.push(with_figures(Json::Object{{"source", source_json(*source)}}, group, all_cost));
    }
  }
  return rows;
}

Json heaviest_places(const Profile& profile, const std::function<double(const Site&)>& weight) {
  constexpr std::size_t kMostPlaces = 3;
  constexpr double kLeastShare = 0.1;
  std::vector<std::pair<double, const Site*>> places;
  for (const Group& group : by_line(profile)) {
    places.emplace_back(total(group, weight), std::ranges::max(group, {}, [&](const Site* s) { return weight(*s); }));
  }
  std::ranges::sort(places, [](const auto& a, const auto& b) { return a.first > b.first; });

  const double all = profile.sum(weight);
  Json rows = Json::Array{};
  for (std::size_t i = 0; i < std::min(places.size(), kMostPlaces); ++i) {
    const auto& [heft, site] = places[i];
    if (heft <= 0 || (i != 0 && heft < kLeastShare * all)) break;
    Json row = place_json(*site);
    row["percent"] = 100 * heft / all;
    rows.push(std::move(row));
  }
  return rows;
}

}  // namespace lanewise::profile
