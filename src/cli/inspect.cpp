#include <fmt/core.h>

#include <utility>

#include "base/text.h"
#include "cli/work.h"
#include "isa/decoder.h"
#include "launch/describe.h"
#include "launch/replay.h"
#include "report/table.h"

namespace lanewise::cli {
namespace {

using object::Kernel;
using report::Json;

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
  Settings settings = invocation.settings;
  const launch::Input input =
      launch::read_input(file_operand(invocation), settings, report, launch::Targets::all_unless_named);
  const std::vector<launch::KernelChoice> choices = launch::find_kernels(input, settings.text("--kernel"));
  if (input.capture) launch::describe_capture(input, settings, report);
  const bool with_code = settings.has("--disassemble") || choices.size() == 1;
  for (const launch::KernelChoice& choice : choices) {
    Json json = launch::kernel_json(input, choice, settings);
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
