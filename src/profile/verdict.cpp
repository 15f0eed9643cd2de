#include "profile/verdict.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "profile/hotspots.h"
#include "profile/limiter.h"
#include "profile/occupancy.h"
#include "report/table.h"

namespace lanewise::profile {
namespace {

using report::Json;
using timing::Cause;
using timing::Unit;
using Weight = std::function<double(const Site&)>;

struct Diagnosis {
  std::string_view id, title;
  std::string evidence, advice;
  Weight weight;  // each instruction's part in it, if it has a place in the code
};
using Flaw = std::optional<Diagnosis>;

Weight of(Unit unit, double Site::* field) {
  return [=](const Site& site) { return site.unit == unit ? site.*field : 0; };
}
Weight stalled(Cause cause) {
  return [=](const Site& site) { return site.stall(cause); };
}
double valu_cycles(const Site& s) { return s.unit == Unit::valu || s.unit == Unit::transcendental ? s.busy : 0; }

// Each flaw is something that the kernel could do otherwise, and is looked for whatever limits the launch.

Flaw spills(const Profile& p) {
  const Weight weight = [](const Site& s) { return s.scratch ? s.lines : 0; };
  const double part = share(p.sum(weight), p.sum(Unit::vector_memory, &Site::lines));
  if (part < 0.4) return {};
  return Diagnosis{"scratch", "Private data in scratch memory",
                   fmt::format("{:.0f}% of memory requests are for scratch: {} a lane, with {} spilled.", 100 * part,
                               format_bytes(p.scratch_bytes_per_lane), counted(p.spilled_vgprs, "VGPR")),
                   "Index private arrays only by constants, keep fewer values live, or allow more registers with a "
                   "smaller launch bound.",
                   weight};
}

Flaw atomics(const Profile& p) {
  const Weight weight = [](const Site& s) {
    return s.unit == Unit::vector_memory && s.access == Site::Access::atomic ? s.latency : 0;
  };
  const double part = share(p.sum(weight), p.sum(Unit::vector_memory, &Site::latency));
  if (part < 0.5) return {};
  return Diagnosis{"atomics", "Global atomics",
                   fmt::format("Atomics take {:.0f}% of the time that accesses spend in memory.", 100 * part),
                   "L2 does those on one address one at a time: combine values in the wave or the LDS first.", weight};
}

Flaw uncoalesced(const Profile& p) {
  const Weight weight = [](const Site& s) {
    return s.unit == Unit::vector_memory ? std::max(s.lines - s.ideal_lines, 0.0) : 0;
  };
  const double requests = p.sum(Unit::vector_memory, &Site::lines), needed = requests - p.sum(weight);
  // Data that is merely misaligned takes up to twice the requests.
  if (requests <= 2.1 * needed) return {};
  return Diagnosis{
      "uncoalesced", "Uncoalesced global memory access",
      fmt::format("Accesses make {:.1f} times the cache requests that their bytes need.", requests / needed),
      "Have neighbouring lanes touch neighbouring addresses, or pass the data through the LDS.", weight};
}

Flaw bank_conflicts(const Profile& p) {
  const double busy = p.sum(Unit::lds, &Site::busy), conflicts = p.sum(Unit::lds, &Site::bank_conflicts);
  if (share(conflicts, busy) < 0.3) return {};
  return Diagnosis{
      "bank_conflicts", "LDS bank conflicts",
      fmt::format("Conflicts take {:.0f}% of the LDS's cycles.", 100 * conflicts / busy),
      fmt::format("Spread a wave's words over the {} banks: pad each row by one element, or swizzle the index.",
                  p.card.timing.lds_banks),
      of(Unit::lds, &Site::bank_conflicts)};
}

Flaw divergence(const Profile& p) {
  const double lanes = p.time.wave_size,
               filled = p.resources.work_items / double(round_up(p.resources.work_items, p.time.wave_size));
  const Weight weight = [=](const Site& s) {
    return valu_cycles(s) * std::max(1 - s.active_lanes / s.count / lanes, 0.0);
  };
  const double active = 1 - share(p.sum(weight), p.sum(valu_cycles));
  if (active > 0.7) return {};
  const std::string evidence =
      fmt::format("Vector instructions run with {:.1f} of {} lanes active.", active * lanes, lanes);
  if (active > 0.7 * filled) {
    return Diagnosis{"partial_waves", "Workgroups that do not fill their waves", evidence,
                     fmt::format("Make the workgroup's size a multiple of {}.", lanes)};
  }
  return Diagnosis{"divergence", "Branch divergence", evidence,
                   "A wave runs every path that any of its lanes takes: give neighbouring work-items the same path.",
                   weight};
}

Flaw low_occupancy(const Profile& p) {
  const target::Gpu& gpu = p.card.gpu;
  const target::Occupancy fits = occupancy(gpu, p.resources);
  const bool more_would_come = p.time.waves > u64{fits.waves_per_simd} * gpu.simds_per_cu * gpu.compute_units;
  if (2 * fits.waves_per_simd > gpu.max_waves_per_simd || !more_would_come) return {};
  return Diagnosis{"low_occupancy", "Low occupancy",
                   fmt::format("A SIMD holds {} of {} waves, limited by {}.", fits.waves_per_simd,
                               gpu.max_waves_per_simd, limit_name(limit_of(p))),
                   fmt::format("More waves would hide the waits. {}.",
                               p.snippet ? "Make it a kernel, which asks only for what it needs" : occupancy_advice(p)),
                   &Site::waited_for};
}

Flaw small_grid(const Profile& p) {
  const u64 simds = u64{p.card.gpu.simds_per_cu} * p.card.gpu.compute_units;
  if (p.time.waves >= simds && busy_cu_share(p) > 0.5) return {};
  return Diagnosis{"small_grid", "Too little parallel work",
                   fmt::format("The launch has {} for {} SIMDs, and the CUs are idle {:.0f}% of the time.",
                               counted(p.time.waves, "wave"), simds, 100 * (1 - busy_cu_share(p))),
                   "Split the work evenly among more workgroups."};
}

Flaw launch_overhead(const Profile& p) {
  const double part = 1 - p.running_cycles() / static_cast<double>(p.time.cycles);
  if (part < 0.5) return {};
  return Diagnosis{"launch_overhead", "Launch overhead",
                   fmt::format("Starting and ending the launch take {:.0f}% of its time.", 100 * part),
                   "Give each launch more work, or fuse this kernel with its neighbours."};
}

using Detector = Flaw (*)(const Profile&);

/// The flaws that would explain this limiter, likeliest first.
std::vector<Detector> suspects(const Limiter& limiter) {
  std::vector<Detector> list;
  if (limiter.part == Part::cache || limiter.part == Part::dram) list = {spills, atomics, uncoalesced};
  if (limiter.part == Part::lds) list = {bank_conflicts};
  if (limiter.part == Part::valu || limiter.part == Part::branch || limiter.part == Part::salu) list = {divergence};
  list.push_back(launch_overhead);
  if (limiter.part == Part::results) return list;
  if (!limiter.saturated) list.push_back(low_occupancy);
  list.push_back(small_grid);
  return list;
}

Diagnosis vector_alu_bound(const Profile& p) {
  const Weight fp64 = [](const Site& s) {
    return s.instruction.mnemonic.find("_f64") != std::string::npos ? valu_cycles(s) : 0;
  };
  const double wide = share(p.sum(fp64), p.sum(valu_cycles));
  const u32 slower = p.card.timing.fp64_cycles / p.card.timing.issue_cycles;
  if (wide > 0.5 && slower > 1) {
    return {"fp64", "FP64 throughput",
            fmt::format("FP64 takes {:.0f}% of its cycles, at 1/{} of the FP32 rate.", 100 * wide, slower),
            "Use FP32 where it is precise enough, and look for literals that lack their 'f'.", fp64};
  }
  return {"valu", "Vector ALU throughput", "",
          "Do less arithmetic, or use packed or matrix instructions, which do more at once.", valu_cycles};
}

/// For a launch with no flaw to blame.
Diagnosis plain(const Profile& p, const Limiter& limiter) {
  switch (limiter.part) {
    case Part::valu: return vector_alu_bound(p);
    case Part::matrix:
      return {"matrix", "Matrix throughput", "", "Only fewer or narrower products would be faster.",
              of(Unit::matrix, &Site::busy)};
    case Part::salu:
      return {"salu", "Scalar ALU throughput", "", "Unroll loops, and move address arithmetic out of them.",
              of(Unit::salu, &Site::busy)};
    case Part::lds:
      if (!limiter.saturated) {
        return {"lds_latency", "LDS latency", "", "Start several reads before using the first.",
                of(Unit::lds, &Site::cost)};
      }
      return {"lds_bandwidth", "LDS bandwidth", "", "Keep reused values in registers, and read 8 or 16 bytes a lane.",
              of(Unit::lds, &Site::busy)};
    case Part::cache:
      if (!limiter.saturated) {
        return {"memory_latency", "Memory latency", "",
                "Start several loads before using the first, or load 16 bytes a lane.",
                of(Unit::vector_memory, &Site::cost)};
      }
      return {"cache_bandwidth", "Cache bandwidth", "", "Move fewer bytes: reuse data from registers or the LDS.",
              of(Unit::vector_memory, &Site::lines)};
    case Part::dram:
      return {"memory_bandwidth", "Memory bandwidth", "",
              "Move fewer bytes: reuse data, narrow its type, or fuse kernels.",
              of(Unit::vector_memory, &Site::line_misses)};
    case Part::dispatch:
      return {"dispatch", "The rate at which waves start", "",
              "Give each work-item more to do, in fewer and larger workgroups."};
    case Part::results:
      return {"dependent_chain", "A chain of dependent instructions", "",
              "Interleave independent work, such as several accumulators, or run more waves.",
              [](const Site& s) { return s.is_vector_alu() || s.unit == Unit::salu ? s.waited_for : 0; }};
    case Part::scalar_cache:
      return {"scalar_latency", "Scalar load latency", "",
              "Give each wave more to do for each uniform value that it loads.", of(Unit::scalar_memory, &Site::cost)};
    case Part::barrier:
      return {"barriers", "Barriers", "",
              "Even out the waves' work, do more between barriers, or use smaller workgroups.",
              stalled(Cause::barrier)};
    case Part::branch: return {"branches", "Branches", "", "Unroll short loops.", of(Unit::branch, &Site::cost)};
    case Part::fetch:
      return {"instruction_fetch", "Instruction fetch", "", "Unroll and inline less, so that the code fits its cache.",
              stalled(Cause::fetch)};
    case Part::nop: break;
  }
  return {"nops", "Idle instructions", "", "Put useful instructions in their place.",
          of(Unit::control, &Site::waited_for)};
}

Diagnosis explaining(const Limiter& limiter, Diagnosis diagnosis) {
  diagnosis.evidence = limiter.evidence + (diagnosis.evidence.empty() ? "" : " ") + diagnosis.evidence;
  return diagnosis;
}

Json to_json(const Profile& profile, const Diagnosis& diagnosis) {
  return Json::Object{{"bottleneck", diagnosis.id},
                      {"title", diagnosis.title},
                      {"evidence", diagnosis.evidence},
                      {"advice", diagnosis.advice},
                      {"places", diagnosis.weight ? heaviest_places(profile, diagnosis.weight) : Json::Array{}}};
}

}  // namespace

Json verdict(const Profile& profile) {
  const Limiter limiter = find_limiter(profile);
  Flaw main;
  for (const Detector detect : suspects(limiter)) {
    if (!main) main = detect(profile);
  }
  if (!main) main = plain(profile, limiter);

  // A flaw in a part that is seldom used is not worth a reader's time.
  constexpr double kWorthTelling = 0.05;
  const auto matters = [&](const Diagnosis& flaw) {
    if (!flaw.weight) return true;
    return profile.sum([&](const Site& s) { return flaw.weight(s) > 0 ? s.cost : 0; }) >
           kWorthTelling * profile.sum(&Site::cost);
  };
  Json json = to_json(profile, main->id == "launch_overhead" ? *main : explaining(limiter, *main)),
       also = Json::Array{};
  for (const Detector detect :
       {spills, uncoalesced, bank_conflicts, divergence, low_occupancy, small_grid, launch_overhead}) {
    if (detect == low_occupancy && limiter.saturated) continue;
    if (const Flaw flaw = detect(profile); flaw && flaw->id != main->id && matters(*flaw))
      also.push(to_json(profile, *flaw));
  }
  // For whoever goes on to give the kernel more work.
  if (main->id == "launch_overhead" || main->id == "small_grid")
    also.push(to_json(profile, explaining(limiter, plain(profile, limiter))));
  json["also"] = std::move(also);
  return json;
}

}  // namespace lanewise::profile
