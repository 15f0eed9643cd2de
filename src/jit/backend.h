#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "jit/host.h"
#include "jit/region.h"

namespace llvm {
class TargetMachine;
}

namespace lanewise::jit {

/// LLVM's optimiser and code generator. It serves one thread at a time.
class Backend {
 public:
  explicit Backend(Host host);
  ~Backend();

  /// The region as an object file.
  std::string generate(const Region& region, const Assumptions& assumptions);

 private:
  Host host_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

/// Links an object file into this process, as the region's function.
void install(Region& region, std::string_view object);

}  // namespace lanewise::jit
