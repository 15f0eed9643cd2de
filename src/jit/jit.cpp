#include "jit/jit.h"

#include "base/error.h"

namespace lanewise::jit {

class Backend {};
struct Region {};

Compiler::Compiler(std::string host_cpu, bool disk_cache) : host_cpu_(std::move(host_cpu)), disk_cache_(disk_cache) {}
Compiler::~Compiler() = default;

Jit::Jit(Compiler& compiler, machine::Code& code, const Assumptions& assumptions)
    : compiler_(compiler), code_(code), assumptions_(assumptions) {}
Jit::~Jit() = default;

Jit::Entry Jit::find_or_compile(u64, u32, std::atomic<double>&) {
  throw Unsupported("there is no JIT yet: use --engine interpreter");
}

}  // namespace lanewise::jit
