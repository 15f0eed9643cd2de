#pragma once

#include <string>
#include <vector>

#include "trace/text.h"

namespace lanewise::trace {

/// The registers that a wave starts with, each with a note on what it holds and why.
std::vector<Held> initial_registers(const machine::Wave& wave, const Names& names);
std::string initial_registers_text(const std::vector<Held>& registers, const Names& names, LaneFilter filter = {});

/// A piece of the kernel's argument segment.
struct Argument {
  u32 offset, size;
  std::string name;  // or "padding"
  std::string value;
};

/// The explicit arguments with the gaps between them and, if they are wanted, the hidden ones.
std::vector<Argument> arguments_of(const Names& names, bool with_hidden = false);
std::string arguments_text(const std::vector<Argument>& arguments);

/// "daxpy on gfx906: 2 workgroups of 64 work-items, 64 lanes a wave".
std::string launch_text(const Names& names);

}  // namespace lanewise::trace
