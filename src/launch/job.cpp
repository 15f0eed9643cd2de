#include "launch/job.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "launch/outputs.h"
#include "launch/presets.h"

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

void check_options(const Input& input, const object::Kernel& kernel, const Settings& settings) {
  if (const auto size = settings.number("--wave-size"); size && size != kernel.wave_size) {
    throw InputError("'{}' was compiled for waves of {}, so --wave-size {} does not apply", kernel.plain_name,
                     kernel.wave_size, *size);
  }
  if (!input.snippet && settings.has("--set"))
    throw InputError("--set is for bare snippets; give a kernel's arguments with --arg");
  const std::size_t given = settings.all("--arg").size();
  const bool undescribed = kernel.parameters.empty() && kernel.hidden_parameters.empty() && kernel.kernarg_bytes > 0;
  if (kernel.has_metadata && !undescribed && given != kernel.parameters.size()) {
    throw InputError("'{}' takes {} ({}), but was given {}; give one --arg for each", kernel.plain_name,
                     counted(kernel.parameters.size(), "argument"), describe_parameters(kernel), given);
  }
}

std::vector<Value> parse_arguments(const object::Kernel& kernel, const Settings& settings, Arguments& arguments,
                                   report::Report& report) {
  std::vector<std::string> names;
  names.reserve(kernel.parameters.size());
  for (const object::Parameter& parameter : kernel.parameters) names.push_back(parameter.name);
  const std::span<const std::string> texts = settings.all("--arg");
  for (std::size_t i = 0; i < std::min(texts.size(), names.size()); ++i) {
    const std::string_view name = split_name(texts[i]).first;
    if (!name.empty() && name != names[i] && std::ranges::count(names, name)) {
      report.warn(fmt::format("arguments go in order, so '{}' is passed as the kernel's '{}'", name, names[i]));
    }
  }
  return arguments.parse(texts, names);
}

/// One launch, from fresh memory.
class Job {
 public:
  Job(const Input& input, const KernelChoice& choice, const Settings& settings, const runtime::Options& options,
      report::Report& report)
      : input_(input),
        kernel_(*choice.kernel),
        settings_(settings),
        report_(report),
        device_(input.gpu, options),
        module_(load_module(device_.memory(), choice.code)),
        arguments_(device_.memory()) {}

  /// Saves and prints if this is the `last` launch or it has findings.
  void run(u64 id, Tool* tool, const Controls& controls, bool last) {
    Geometry geometry = geometry_of(kernel_, settings_, report_);
    const std::string packed =
        pack_arguments(kernel_, parse_arguments(kernel_, settings_, arguments_, report_), geometry, report_);
    const Presets presets(settings_.all("--set"), module_.code->target(), kernel_.wave_size, arguments_);
    const Outputs outputs(settings_, arguments_);
    std::vector<AddressRange> uninitialised;
    for (const Buffer& buffer : arguments_.buffers()) {
      if (!buffer.initialised) uninitialised.push_back({buffer.address, buffer.array.bytes.size()});
    }

    Launch launch = prepare(kernel_, geometry, packed, controls);
    launch.id = id;
    launch.snippet = input_.snippet;
    launch.uninitialised = uninitialised;
    std::optional<WaveState> registers;
    if (input_.snippet) start_as_snippet(launch.dispatch, [&](ir::Registers& wave) { presets.apply(wave); }, registers);
    const std::size_t findings = report_.findings.size();
    if (!initialise_globals(controls)) return;
    if (const std::optional<machine::Fault> fault = execute(launch, tool, report_).fault) {
      const auto deed = missing_service(kernel_, fault->address);
      if (!deed) return;
      report_.findings.resize(findings);
      throw Unsupported("'{}' {}, which needs its host program: lanewise run -- PROGRAM", kernel_.plain_name, *deed);
    }

    outputs.compare(report_.launches->back(), report_);
    if (!last && report_.findings.size() == findings) return;
    if (registers) {
      report_.text +=
          registers_text(report_.details["registers"] = registers_json(*module_.code, *registers, presets.ranges()));
    }
    outputs.save_and_print(report_);
  }

 private:
  Launch prepare(const object::Kernel& kernel, const Geometry& geometry, std::string_view packed,
                 const Controls& controls) {
    Launch launch{device_, prepare_dispatch(device_.memory(), module_, kernel, geometry, packed), 0, &module_, &kernel};
    launch.dispatch.interrupt = controls.interrupt;
    launch.dispatch.on_progress = controls.on_progress;
    return launch;
  }

  bool initialise_globals(const Controls& controls) {
    for (const object::Kernel& kernel : module_.code->kernels()) {
      if (kernel.role != object::Kernel::Role::initialiser) continue;
      Launch launch = prepare(kernel, {}, "", controls);
      report::Report own;
      if (!execute(launch, nullptr, own).fault) continue;
      report_.findings.push_back(own.findings[0]);
      return false;
    }
    return true;
  }

  const Input& input_;
  const object::Kernel& kernel_;
  const Settings& settings_;
  report::Report& report_;
  runtime::Device device_;
  Module module_;
  Arguments arguments_;
};

}  // namespace

void run_job(const Input& input, const Settings& settings, Tool* tool, report::Report& report,
             const Controls& controls) {
  const KernelChoice choice = find_kernel(input, settings.text("--kernel"));
  check_options(input, *choice.kernel, settings);
  runtime::Options options = device_options(settings);
  const u64 repeats = settings.number("--repeat", 1).value_or(1);
  if (settings.has("--repeat") && !options.shuffle_seed) options.shuffle_seed = 1;
  if (!report.launches) report.launches.emplace();

  for (u64 i = 0; i < repeats; ++i) {
    const std::size_t findings = report.findings.size();
    Job(input, choice, settings, options, report).run(report.launches->size(), tool, controls, i + 1 == repeats);
    if (!options.shuffle_seed) return;
    const u64 seed = (*options.shuffle_seed)++;
    if (!report.launches->empty()) report.launches->back().details["seed"] = seed;
    for (report::Finding& finding : std::span(report.findings).subspan(findings)) {
      finding.message += fmt::format(" (seed {0}: repeat it with --shuffle {0})", seed);
      finding.details["seed"] = seed;
    }
    if (report.findings.size() > findings) return;
  }
}

}  // namespace lanewise::launch
