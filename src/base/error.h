#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace lanewise {

/// The command line or an input is wrong (exit status 2). The message names the file, the place and the cause.
/// What a kernel does wrong is never an exception: see machine/fault.h.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The input is valid, but lanewise cannot run it exactly (exit status 3). The message names what it cannot do.
class Unsupported : public std::runtime_error {
 public:
  template <class... Args>
  explicit Unsupported(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace lanewise
