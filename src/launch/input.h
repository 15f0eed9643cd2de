#pragma once

#include <memory>
#include <vector>

#include "base/settings.h"
#include "object/code_object.h"
#include "report/report.h"
#include "target/gpu.h"
#include "toolchain/compile.h"

namespace lanewise::capture {
struct Capture;
}

namespace lanewise::launch {

struct KernelChoice {
  std::shared_ptr<const object::CodeObject> code;
  const object::Kernel* kernel = nullptr;
};

/// A FILE of any kind, as code for one GPU.
struct Input {
  std::string name;  // for messages
  target::Gpu gpu;
  /// A host program or library has one for each of its translation units.
  std::vector<std::shared_ptr<const object::CodeObject>> code;
  bool snippet = false;
  Bytes program;  // the executable, where HIP source has a `main`
  /// Where the file is about one of its code's kernels, as Triton's metadata is.
  std::optional<KernelChoice> only_kernel;
  std::shared_ptr<const capture::Capture> capture;  // if it is one
};

enum class Targets : u8 { one, all_unless_named };

/// Reads `path` ("-" for standard input), and compiles or assembles it if it is source. Uses --gpu, --wave-size,
/// --language, -D, -I, -O, -g, --compiler-flag and --triton-metadata, which it otherwise looks for beside the file.
/// Sets the report's GPU, and adds warnings to it.
Input read_input(std::string_view path, const Settings& settings, report::Report& report,
                 Targets targets = Targets::one);
/// The same for content already in memory. `name` tells its language, unless its content or --language does.
Input open_input(std::string name, const Bytes& content, const Settings& settings, report::Report& report,
                 Targets targets = Targets::one);

/// Those that a mangled name, a plain name or a glob picks; all of them for none. Throws InputError if that leaves
/// none.
std::vector<KernelChoice> find_kernels(const Input& input, const std::optional<std::string>& name);
/// Throws InputError, with the choices, unless exactly one fits.
KernelChoice find_kernel(const Input& input, const std::optional<std::string>& name);

}  // namespace lanewise::launch
