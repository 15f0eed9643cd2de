#include "check/uninitialised/block_shadow.h"

#include <algorithm>
#include <map>

#include "ir/live.h"

namespace lanewise::check {
namespace {

constexpr std::size_t kRemembered = 8;

bool is_among(std::span<const RegisterUse> uses, RegisterUse use) {
  return std::ranges::any_of(uses, [&](const RegisterUse& other) {
    return other.number == use.number && other.every_lane >= use.every_lane && (use.bits & ~other.bits) == 0;
  });
}

}  // namespace

bool writes_under_exec(const Site& site) {
  return std::ranges::all_of(site.program.nodes, [&](const ir::Node& node) {
    return node.op != ir::Op::write_vgpr || ir::is_exec(site.program, node.args[1]);
  });
}

BlockShadow::BlockShadow(Sites block) : block_(block) {
  for (const Site* site : block) {
    for (const RegisterUse& use : site->reads) need(use);
    for (const RegisterUse& use : site->writes) {
      const bool under_exec = !is_vector(use.number) || writes_under_exec(*site);
      if (!under_exec || use.bits != ~0u) {
        need({use.number, use.every_lane || !under_exec, use.bits});  // then the write changes no shadow
      } else if (!is_among(results_, use) && !is_among(sources_, use)) {
        results_.push_back(use);
      }
    }
  }
}

void BlockShadow::need(RegisterUse use) {
  if (!is_among(results_, use) && !is_among(sources_, use)) sources_.push_back(use);
}

const std::vector<RegisterUse>* BlockShadow::guess(const ShadowRegisters& registers, LaneMask exec) {
  state_.clear();
  for (const RegisterUse& use : sources_) {
    if (registers[use.number].lanes == 0) continue;
    const LaneMask active = is_vector(use.number) ? exec : ~LaneMask{0};
    state_.push_back({use.number, registers.bits_in(use.number, active), registers.bits_in(use.number, ~active)});
  }
  auto known = std::ranges::find(known_, state_, &std::pair<State, Outcome>::first);
  if (known == known_.end()) {
    if (known_.size() == kRemembered) known_.erase(known_.begin());
    known = known_.emplace(known_.end(), state_, follow(state_));
  }
  return known->second ? &*known->second : nullptr;
}

BlockShadow::Outcome BlockShadow::follow(const State& state) const {
  std::map<Register, Undefined> now;
  for (const Undefined& source : state) now[source.number] = source;
  const auto is_undefined = [&](const RegisterUse& use) {
    const auto known = now.find(use.number);
    return known != now.end() && ((known->second.active | (use.every_lane ? known->second.inactive : 0)) & use.bits);
  };

  std::map<Register, bool> written;  // and whether in every lane
  for (const Site* site : block_) {
    const auto is_touched = [&](RegisterUse use) { return is_undefined({use.number, true, ~0u}); };
    std::map<Register, u32> results;
    if (std::ranges::any_of(site->reads, is_touched) || std::ranges::any_of(site->writes, is_touched)) {
      const bool has_plain_results = writes_under_exec(*site) && site->program.functions.empty();
      const semantics::Dependences dependences = semantics::find_dependences(site->instruction, site->program);
      if (std::ranges::any_of(has_plain_results ? dependences.deciding : site->reads, is_undefined)) return {};
      if (!writes_under_exec(*site) && std::ranges::any_of(site->writes, is_touched)) return {};
      for (const auto& [half, sources] : dependences.halves)
        results[half.number] |= std::ranges::any_of(sources, is_undefined) ? half.bits : 0;
    }
    for (const RegisterUse& use : site->writes) {
      if (is_exec(use.number) && results[use.number] != 0) return {};
      now[use.number].active = results[use.number];
      written[use.number] |= use.every_lane;
    }
  }
  std::vector<RegisterUse> outcome;
  for (const auto [number, every_lane] : written) {
    if (every_lane && is_vector(number) && now[number].active != 0) return {};
    outcome.push_back({number, every_lane, now[number].active});
  }
  return outcome;
}

}  // namespace lanewise::check
