#pragma once

#include <memory>

#include "debug/commands.h"

namespace lanewise::debug {

/// What the user drives the debugger through. One serves all of a process's launches.
class FrontEnd {
 public:
  virtual ~FrontEnd() = default;

  /// Until the user leaves the launch. In any but the `first`, it runs to a breakpoint if there is one.
  virtual Leave attend(Session& session, bool first) = 0;
};

/// Commands from standard input, or from --commands. Throws InputError.
std::unique_ptr<FrontEnd> make_console(const Settings& settings, bool from_program);
/// The Debug Adapter Protocol, through dap::Channel. Throws InputError.
std::unique_ptr<FrontEnd> make_adapter(const Settings& settings);

}  // namespace lanewise::debug
