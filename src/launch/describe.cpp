#include "launch/describe.h"

#include <algorithm>

#include "launch/element.h"
#include "target/occupancy.h"

namespace lanewise::launch {
namespace {

using object::Kernel;
using report::Json;

/// Without --block, the better of the smallest and the largest workgroup that the kernel allows, as the compiler has
/// it.
Json occupancy_json(const target::Gpu& gpu, const Kernel& kernel, const Settings& settings) {
  const u64 lds = kernel.static_lds_bytes() + std::min(settings.bytes("--dynamic-lds").value_or(0), low_bits(31));
  const auto at = [&](u64 work_items) {
    return target::occupancy(
        gpu, {kernel.wave_size, kernel.vgprs, kernel.sgprs, static_cast<u32>(std::min(lds, low_bits(32))),
              static_cast<u32>(std::min<u64>(work_items, 1024)), kernel.descriptor.wgp_mode(*gpu.target)});
  };
  const std::optional<Dim3> block = settings.has("--block") ? settings.dim3("--block") : kernel.required_block;
  const target::Occupancy best =
      block ? at(block->product())
            : std::ranges::max(at(kernel.max_block), at(1), {}, &target::Occupancy::waves_per_simd);
  return Json::Object{
      {"waves_per_simd", best.waves_per_simd}, {"max_waves_per_simd", gpu.max_waves_per_simd}, {"limit", best.limit}};
}

Json parameters_json(std::span<const object::Parameter> parameters) {
  Json list = Json::Array{};
  for (const object::Parameter& p : parameters) {
    Json row =
        Json::Object{{"name", p.name}, {"type", p.type}, {"kind", p.kind}, {"offset", p.offset}, {"size", p.size}};
    if (const auto element = ElementType::from_declaration(p.type)) row["element"] = element->name;
    list.push(std::move(row));
  }
  return list;
}

}  // namespace

Json kernel_json(const Input& input, const KernelChoice& choice, const Settings& settings) {
  const Kernel& kernel = *choice.kernel;
  const target::Target& target = choice.code->target();
  target::Gpu gpu = runs_on(target, *input.gpu.target) ? input.gpu : target::usual_gpu(target);
  if (!target.is_generic()) gpu.target = &target;
  Json json = Json::Object{{"name", input.snippet ? "snippet" : kernel.plain_name},
                           {"symbol", kernel.name},
                           {"target", target.name},
                           {"code_object_version", choice.code->version()},
                           {"wave_size", kernel.wave_size},
                           {"vgprs", kernel.vgprs},
                           {"agprs", kernel.agprs},
                           {"sgprs", kernel.sgprs},
                           {"vgpr_spills", kernel.vgpr_spills},
                           {"sgpr_spills", kernel.sgpr_spills},
                           {"static_lds_bytes", kernel.static_lds_bytes()},
                           {"scratch_bytes_per_lane", kernel.scratch_bytes_per_lane()},
                           {"code_bytes", kernel.code_bytes},
                           {"kernarg_bytes", kernel.kernarg_bytes},
                           {"max_block", kernel.max_block},
                           {"arguments", parameters_json(kernel.parameters)},
                           {"hidden_arguments", parameters_json(kernel.hidden_parameters)},
                           {"occupancy", occupancy_json(gpu, kernel, settings)}};
  if (kernel.required_block) json["required_block"] = *kernel.required_block;
  return json;
}

}  // namespace lanewise::launch
