#include "driver/topology.h"

#include <fcntl.h>
#include <linux/kfd_sysfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <vector>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace lanewise::driver {
namespace {

using target::Isa;
using Properties = std::vector<std::pair<std::string_view, u64>>;

void write_text(const std::filesystem::path& path, std::string_view text) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path.parent_path(), reported_by_open);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!file) throw InputError("cannot write {}: {}", path.string(), std::strerror(errno));
  write_all(file.number(), text, path.native());
}

void write_properties(const std::string& path, const Properties& properties) {
  std::string text;
  for (const auto& [key, value] : properties) text += fmt::format("{} {}\n", key, value);
  write_text(path, text);
}

/// Writes FOLDER/0/properties, FOLDER/1/properties and so on, and returns how many.
u64 write_list(const std::string& folder, const std::vector<Properties>& list) {
  for (size_t i = 0; i < list.size(); i++) write_properties(fmt::format("{}/{}/properties", folder, i), list[i]);
  return list.size();
}

/// gfx90a is 90010: the last two digits of a name are hexadecimal.
u64 target_version(const target::Target& target) {
  const u64 low = parse_unsigned(fmt::format("0x{}", target.name.substr(target.name.size() - 2))).value();
  return target.major() * 10000 + (low >> 4) * 100 + (low & 15);
}

std::vector<Properties> links_from(u32 node, u32 gpu_count) {
  std::vector<Properties> links;
  for (u32 to = 0; to <= gpu_count; to++) {
    if (to == node) continue;
    const bool peers = to != 0;
    links.push_back({{"type", peers ? HSA_IOLINK_TYPE_XGMI : HSA_IOLINK_TYPE_PCIEXPRESS},
                     {"node_from", node},
                     {"node_to", to},
                     {"weight", peers ? 15 : 20},
                     {"flags", HSA_IOLINK_FLAGS_ENABLED}});
  }
  return links;
}

std::vector<Properties> caches_of(const target::Gpu& gpu) {
  const u64 by_level[] = {gpu.caches.vector_bytes, gpu.caches.l2_bytes / gpu.dies, gpu.caches.infinity_bytes};
  const u64 line = gpu.target->isa >= Isa::cdna2 ? 128 : 64;
  std::vector<Properties> caches;
  for (u64 level = 1; const u64 bytes : by_level) {
    if (bytes == 0) break;
    caches.push_back({{"level", level++},
                      {"size", bytes / 1024},
                      {"cache_line_size", line},
                      {"type", HSA_CACHE_TYPE_DATA | HSA_CACHE_TYPE_HSACU},
                      {"sibling_map", 1}});
  }
  return caches;
}

u64 capabilities(const target::Target& target) {
  if (target.major() == 8) return HSA_CAP_DOORBELL_TYPE_1_0 << HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT;
  return HSA_CAP_DOORBELL_TYPE_2_0 << HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT | HSA_CAP_SVMAPI_SUPPORTED |
         (target.is_cdna() ? HSA_CAP_SRAM_EDCSUPPORTED : 0);
}

/// It has no links to the cards: one would tell the runtime that the CPU can reach their memory.
void write_cpu_node(const std::string& node) {
  const u64 bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const Properties bank = {{"heap_type", HSA_MEM_HEAP_TYPE_SYSTEM}, {"size_in_bytes", bytes}};
  write_text(node + "/gpu_id", "0\n");
  write_properties(node + "/properties", {{"cpu_cores_count", sysconf(_SC_NPROCESSORS_ONLN)},
                                          {"simd_count", 0},
                                          {"mem_banks_count", write_list(node + "/mem_banks", {bank})},
                                          {"io_links_count", 0}});
}

void write_gpu_node(const std::string& node, const target::Gpu& gpu, u32 index, u32 count) {
  const target::Target& target = *gpu.target;
  const u32 arrays_per_engine = target.is_rdna() ? 2 : 1, arrays = gpu.shader_engines * arrays_per_engine;
  // Private: the CPU cannot reach it, so all that enters or leaves it goes through a queue.
  const Properties bank = {{"heap_type", HSA_MEM_HEAP_TYPE_FB_PRIVATE},
                           {"size_in_bytes", gpu.memory_bytes},
                           {"width", gpu.memory_bus_bits},
                           // HIP programs take the bandwidth to be 2 * clock * width.
                           {"mem_clk_max", u64(gpu.memory_gb_per_second * 4000 / std::max(gpu.memory_bus_bits, 1U))}};
  write_text(node + "/gpu_id", fmt::format("{}\n", kFirstGpuId + index));
  write_properties(node + "/properties",
                   {{"cpu_cores_count", 0},
                    {"simd_count", gpu.compute_units * gpu.simds_per_cu},
                    {"mem_banks_count", write_list(node + "/mem_banks", {bank})},
                    {"caches_count", write_list(node + "/caches", caches_of(gpu))},
                    {"io_links_count", write_list(node + "/io_links", links_from(index + 1, count))},
                    {"max_waves_per_simd", gpu.max_waves_per_simd},
                    {"lds_size_in_kb", gpu.max_lds_bytes_per_workgroup / 1024},
                    {"num_gws", 64},
                    {"wave_front_size", target.default_wave_size()},
                    {"array_count", arrays},
                    {"simd_arrays_per_engine", arrays_per_engine},
                    {"cu_per_simd_array", divide_up(gpu.compute_units, arrays)},
                    {"simd_per_cu", gpu.simds_per_cu},
                    {"max_slots_scratch_cu", 32},
                    {"gfx_target_version", target_version(target)},
                    {"vendor_id", 0x1002},
                    {"device_id", 1},  // no real card's, so that the runtime goes by the version above
                    {"location_id", (index + 1) << 8},
                    {"drm_render_minor", 128 + index},
                    {"hive_id", count > 1},
                    {"unique_id", 0x6c616e6500000001 + index},
                    {"num_sdma_engines", 2},
                    {"num_sdma_queues_per_engine", 8},
                    {"num_cp_queues", 24},
                    {"max_engine_clk_fcompute", gpu.clock_mhz},
                    {"fw_version", 999},
                    {"sdma_fw_version", 999},
                    {"capability", capabilities(target)},
                    {"num_xcc", target.is_cdna() && target.isa >= Isa::cdna3 ? gpu.dies : 1}});
}

}  // namespace

void write_topology(const std::string& folder, const target::Gpu& gpu, u32 count) {
  write_text(folder + "/initstate", "live\n");  // really in /sys/module/amdgpu, where rocminfo looks
  write_text(folder + "/generation_id", "1\n");
  write_properties(folder + "/system_properties", {{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}});
  write_cpu_node(folder + "/nodes/0");
  for (u32 i = 0; i < count; i++) write_gpu_node(fmt::format("{}/nodes/{}", folder, i + 1), gpu, i, count);
}

u32 family_id(const target::Target& target) {
  constexpr u32 kByMajor[] = {130, 141, 143, 145, 152};
  return target.isa == Isa::rdna3_5 ? 150 : kByMajor[target.major() - 8];
}

}  // namespace lanewise::driver
