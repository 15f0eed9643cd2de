#include "launch/standalone.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "launch/arguments.h"

namespace lanewise::launch {
namespace {

u32 dimensions_given(const Settings& settings) {
  u32 most = 1;
  for (const char* option : {"--grid", "--global-size", "--block"}) {
    most = std::max<u32>(most, split(settings.text(option).value_or(""), ',').size());
  }
  return most;
}

u32 small_size(const Settings& settings, std::string_view option) {
  const u64 bytes = settings.bytes(option).value_or(0);
  if (bytes > low_bits(32)) throw InputError("{}: {} bytes is far more than any card has", option, bytes);
  return bytes;
}

}  // namespace

Geometry geometry_of(const object::Kernel& kernel, const Settings& settings, report::Report& report) {
  if (settings.has("--grid") && settings.has("--global-size")) {
    throw InputError("give --grid, in workgroups, or --global-size, in work-items, but not both");
  }
  const Dim3 one_wave{std::clamp(kernel.max_block, 1u, kernel.wave_size)};
  const Dim3 block = settings.dim3("--block").value_or(kernel.required_block.value_or(one_wave));
  const Dim3 grid = settings.dim3("--grid").value_or(Dim3{});
  const auto items = [](u64 groups, u32 size) -> u32 {
    if (groups * size <= low_bits(32)) return groups * size;
    throw InputError("{} workgroups of {} are more than the limit for one dimension, {} work-items", groups, size,
                     low_bits(32));
  };
  const Dim3 total = settings.dim3("--global-size")
                         .value_or(Dim3{items(grid.x, block.x), items(grid.y, block.y), items(grid.z, block.z)});
  if (kernel.uniform_workgroups && (total.x % block.x || total.y % block.y || total.z % block.z)) {
    report.warn(fmt::format("'{}' was compiled for whole workgroups, so the partial ones may see the wrong size",
                            kernel.plain_name));
  }
  return {total, block,
          std::max(dimensions_given(settings), total.z > 1   ? 3u
                                               : total.y > 1 ? 2u
                                                             : 1u),
          small_size(settings, "--dynamic-lds"), small_size(settings, "--stack-size")};
}

void check_argument_count(const object::Kernel& kernel, std::size_t given, std::string_view advice) {
  const bool undescribed = kernel.parameters.empty() && kernel.hidden_parameters.empty() && kernel.kernarg_bytes > 0;
  if (!kernel.has_metadata || undescribed || given == kernel.parameters.size()) return;
  throw InputError("'{}' takes {} ({}), but was given {}{}", kernel.plain_name,
                   counted(kernel.parameters.size(), "argument"), describe_parameters(kernel), given, advice);
}

Launch prepare_launch(runtime::Device& device, const Module& module, const object::Kernel& kernel,
                      const Geometry& geometry, std::string_view arguments, const Controls& controls) {
  Launch launch{device, prepare_dispatch(device.memory(), module, kernel, geometry, arguments), 0, &module, &kernel};
  launch.dispatch.interrupt = controls.interrupt;
  launch.dispatch.on_progress = controls.on_progress;
  return launch;
}

bool initialise_globals(runtime::Device& device, const Module& module, const Controls& controls,
                        report::Report& report) {
  for (const object::Kernel& kernel : module.code->kernels()) {
    if (kernel.role != object::Kernel::Role::initialiser) continue;
    Launch launch = prepare_launch(device, module, kernel, {}, "", controls);
    report::Report own;
    if (!execute(launch, nullptr, own).fault) continue;
    report.findings.push_back(own.findings[0]);
    return false;
  }
  return true;
}

bool execute_alone(Launch& launch, Tool* tool, report::Report& report) {
  const std::size_t findings = report.findings.size();
  const std::optional<machine::Fault> fault = execute(launch, tool, report).fault;
  if (!fault) return true;
  const auto deed = missing_service(*launch.kernel, fault->address);
  if (!deed) return false;
  report.findings.resize(findings);
  throw Unsupported("'{}' {}, which needs its host program: lanewise run -- PROGRAM", launch.kernel->plain_name, *deed);
}

}  // namespace lanewise::launch
