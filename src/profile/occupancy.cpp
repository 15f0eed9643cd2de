#include "profile/occupancy.h"

#include <fmt/core.h>

#include "base/text.h"
#include "report/table.h"

namespace lanewise::profile {
namespace {

using target::Resources;

constexpr u32 kLargestWorkgroup = 1024;

/// The nearest size of workgroup, in whole waves, that fits more than `waves`.
std::optional<u32> better_workgroup(const target::Gpu& gpu, Resources needs, u32 waves) {
  const u32 now = round_up(needs.work_items, needs.wave_size);
  for (u32 step = needs.wave_size; step < kLargestWorkgroup; step += needs.wave_size) {
    for (const u32 size : {now - step, now + step}) {
      needs.work_items = size;
      if (size - 1 < kLargestWorkgroup && occupancy(gpu, needs).waves_per_simd > waves) return size;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string limit_name(std::string_view limit) {
  if (limit == "workgroups") return "the workgroup's size";
  if (limit == "snippet") return "what a snippet is given: every register, and all the LDS";
  return limit == "vgprs" ? "VGPRs" : limit == "sgprs" ? "SGPRs" : limit == "lds" ? "LDS" : "wave slots";
}

std::string_view limit_of(const Profile& profile) {
  return profile.snippet ? "snippet" : occupancy(profile.card.gpu, profile.resources).limit;
}

double achieved_waves_per_simd(const Profile& profile) {
  return share(profile.time.wave_cycles, profile.time.busy_cu_cycles * profile.card.gpu.simds_per_cu);
}

std::string occupancy_advice(const Profile& profile) {
  if (profile.snippet) return "";
  const target::Gpu& gpu = profile.card.gpu;
  const Resources& needs = profile.resources;
  constexpr u32 kLdsStep = 256;  // which divides each granule
  const u32 waves = occupancy(gpu, needs).waves_per_simd;
  Resources less = needs;
  target::Occupancy next;
  while ((next = occupancy(gpu, less)).waves_per_simd <= waves) {
    if (next.limit == "vgprs" && less.vgprs > 1) {
      --less.vgprs;
    } else if (next.limit == "sgprs") {
      --less.sgprs;
    } else if (next.limit == "lds") {
      less.lds_bytes = (less.lds_bytes - 1) / kLdsStep * kLdsStep;
    } else if (const auto size = next.limit == "workgroups" ? better_workgroup(gpu, less, waves) : std::nullopt) {
      less.work_items = *size;
    } else {
      return "";
    }
  }
  std::vector<std::string> changes;
  if (less.vgprs != needs.vgprs) changes.push_back(counted(needs.vgprs - less.vgprs, "fewer VGPR"));
  if (less.sgprs != needs.sgprs) changes.push_back(counted(needs.sgprs - less.sgprs, "fewer SGPR"));
  if (less.lds_bytes != needs.lds_bytes) {
    changes.push_back(report::format_count(needs.lds_bytes - less.lds_bytes) + " bytes less LDS");
  }
  if (less.work_items != needs.work_items) {
    changes.push_back(fmt::format("{} work-items a workgroup", less.work_items));
  }
  return fmt::format("{}: {} a SIMD", join(changes, " and "), counted(next.waves_per_simd, "wave"));
}

report::Json occupancy_json(const Profile& profile) {
  const target::Gpu& gpu = profile.card.gpu;
  const Resources& needs = profile.resources;
  const target::Occupancy fits = occupancy(gpu, needs);
  const u32 cus = needs.wgp_mode ? 2 : 1, waves = divide_up(needs.work_items, needs.wave_size);
  u32 workgroups = std::max(cus * gpu.simds_per_cu * fits.waves_per_simd / waves, 1u);
  if (needs.lds_bytes != 0) workgroups = std::min(workgroups, cus * gpu.lds_bytes_per_cu / needs.lds_bytes);
  report::Json json = report::Json::Object{{"waves_per_simd", fits.waves_per_simd},
                                           {"max_waves_per_simd", gpu.max_waves_per_simd},
                                           {"limit", limit_of(profile)},
                                           {"achieved_waves_per_simd", achieved_waves_per_simd(profile)},
                                           {"unit", needs.wgp_mode ? "WGP" : "CU"},
                                           {"waves_per_unit", workgroups * waves},
                                           {"workgroups_per_unit", workgroups},
                                           {"wave_size", needs.wave_size},
                                           {"vgprs", needs.vgprs},
                                           {"agprs", profile.agprs},
                                           {"sgprs", needs.sgprs},
                                           {"lds_bytes", needs.lds_bytes},
                                           {"scratch_bytes_per_lane", profile.scratch_bytes_per_lane}};
  if (const std::string advice = occupancy_advice(profile); !advice.empty()) json["advice"] = advice;
  return json;
}

}  // namespace lanewise::profile
