#include "jit/host.h"

#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <set>

#include "base/error.h"

namespace lanewise::jit {

Host Host::named(const std::string& cpu) {
  Host host{llvm::sys::getProcessTriple(), cpu.empty() ? llvm::sys::getHostCPUName().str() : cpu};
  host.is_x86 = llvm::Triple(host.triple).isX86();
  const llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();

  std::set<std::string> features;
  if (cpu.empty()) {
    for (const auto& feature : present) features.insert((feature.second ? "+" : "-") + feature.first().str());
  } else if (!host.is_x86) {
    if (cpu != "generic" && cpu != llvm::sys::getHostCPUName())
      throw InputError("--host-cpu {}: on this machine it may be generic or {}", cpu,
                       llvm::sys::getHostCPUName().str());
  } else {
    if (llvm::X86::parseArchX86(cpu, true) == llvm::X86::CK_None)
      throw InputError("--host-cpu {}: LLVM knows no such CPU; try haswell, x86-64-v3 or x86-64", cpu);
    llvm::SmallVector<llvm::StringRef> needed;
    llvm::X86::getFeaturesForCPU(cpu, needed);
    for (const llvm::StringRef feature : needed) {
      const auto known = present.find(feature);
      const bool lacking = known != present.end() && !known->second;
      if (lacking && (feature.starts_with("avx") || feature.starts_with("sse")))
        throw InputError("--host-cpu {}: its code needs {}, which this CPU lacks", cpu, feature.str());
      features.insert((lacking ? "-" : "+") + feature.str());
    }
  }
  for (const std::string& feature : features) host.features += (host.features.empty() ? "" : ",") + feature;
  host.has_avx2 = features.contains("+avx2") && features.contains("+fma");
  if (features.contains("+avx512f")) {
    host.slice_lanes = 16;
    host.vector_registers = 32;
  }
  return host;
}

}  // namespace lanewise::jit
