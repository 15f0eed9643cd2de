#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "cli/work.h"
#include "isa/decoder.h"
#include "report/table.h"
#include "target/occupancy.h"

namespace lanewise::cli {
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
    list.push(
        Json::Object{{"name", p.name}, {"type", p.type}, {"kind", p.kind}, {"offset", p.offset}, {"size", p.size}});
  }
  return list;
}

Json kernel_json(const launch::Input& input, const launch::KernelChoice& choice, const Settings& settings) {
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

std::string kernel_text(const Kernel& kernel, const Json& json) {
  const Json& occupancy = json.at("occupancy");
  report::Table facts({"", ""});
  if (kernel.signature != kernel.name) facts.add({"symbol", kernel.name});
  facts.add({"registers", fmt::format("{} VGPRs{}, {} SGPRs{}", kernel.vgprs,
                                      kernel.agprs ? fmt::format(" ({} AGPRs)", kernel.agprs) : "", kernel.sgprs,
                                      kernel.vgpr_spills + kernel.sgpr_spills
                                          ? fmt::format("; {} and {} spilled", kernel.vgpr_spills, kernel.sgpr_spills)
                                          : "")});
  facts.add(
      {"memory", fmt::format("{} of LDS, {} of scratch a lane, {} of code", format_bytes(kernel.static_lds_bytes()),
                             format_bytes(kernel.scratch_bytes_per_lane()), format_bytes(kernel.code_bytes))});
  facts.add({"block", kernel.required_block ? report::format_dim3(*kernel.required_block)
                                            : fmt::format("up to {} work-items", kernel.max_block)});
  facts.add({"occupancy", fmt::format("{} of {} waves a SIMD, limited by {}", occupancy.at("waves_per_simd").number(),
                                      occupancy.at("max_waves_per_simd").number(),
                                      replace_all(occupancy.at("limit").text(), "_", " "))});
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const object::Parameter& p = kernel.parameters[i];
    facts.add({fmt::format("argument {}", i),
               fmt::format("{} ({} at {})", trim((p.type.empty() ? p.kind : p.type) + " " + p.name),
                           counted(p.size, "byte"), p.offset)});
  }
  return fmt::format("{} for {}, wave{}\n{}",
                     kernel.signature != kernel.name ? kernel.signature : json.at("name").text(),
                     json.at("target").text(), kernel.wave_size, facts.text("  "));
}

/// Adds the instructions to `json`, and returns them as text under their source lines.
std::string disassemble(const object::CodeObject& code, const Kernel& kernel, Json& json) {
  isa::Decoder decoder(code.target(), kernel.wave_size);
  std::string text = "\n", last_place;
  for (u64 pc = kernel.entry; pc < kernel.entry + kernel.code_bytes;) {
    const isa::Instruction instruction = decoder.decode(code.image().bytes_at(pc), pc);
    const std::optional<SourceLine> source = code.source_line(pc);
    json.push(to_json(report::Location{.pc = pc, .instruction = instruction.text, .source = source}));
    const std::string place = source ? fmt::format("{}:{}", source->file, source->line) : last_place;
    if (std::exchange(last_place, place) != place && extension(source->file) != ".s")
      text += fmt::format("  ; {}\n", place);
    const bool branch =
        instruction.encoding == isa::Encoding::sopp && instruction.mnemonic.find("branch") != std::string::npos;
    text += fmt::format("  {:>#8x}  {}{}\n", pc, instruction.text,
                        branch ? fmt::format("  ; to {:#x}", instruction.branch_target()) : "");
    pc = instruction.next();
  }
  return text;
}

int inspect(const Invocation& invocation, report::Report& report) {
  const Settings& settings = invocation.settings;
  const launch::Input input =
      launch::read_input(file_operand(invocation), settings, report, launch::Targets::all_unless_named);
  const std::vector<launch::KernelChoice> choices = launch::find_kernels(input, settings.text("--kernel"));
  const bool with_code = settings.has("--disassemble") || choices.size() == 1;
  for (const launch::KernelChoice& choice : choices) {
    Json json = kernel_json(input, choice, settings);
    report.text += (report.text.empty() ? "" : "\n") + kernel_text(*choice.kernel, json);
    if (with_code) report.text += disassemble(*choice.code, *choice.kernel, json["disassembly"]);
    report.details["kernels"].push(std::move(json));
  }
  if (!with_code) report.text += "\nFor the instructions, choose one with --kernel, or give --disassemble.\n";
  return 0;
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .summary = "kernels, arguments, resources, occupancy and disassembly",
          .usage = "[OPTIONS] FILE",
          .examples =
              "lanewise inspect examples/saxpy.cl --gpu mi300x\n\n# Some of the kernels in a program or a library\n"
              "lanewise inspect ./my-program --gpu gfx90a --kernel 'reduce*' --disassemble",
          .options = {{"Kernels",
                       {{"--kernel", "NAME", "only this one, or those that match a glob"},
                        {"--disassemble", "", "show the instructions even of several kernels"},
                        {"--block", "X[,Y[,Z]]", "reckon occupancy for this workgroup"},
                        {"--dynamic-lds", "BYTES", "and with this much more LDS"}}},
                      input_options()},
          .run = inspect};
}

}  // namespace lanewise::cli
