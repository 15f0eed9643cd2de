#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "debug/dap/channel.h"

namespace lanewise::debug::dap {

/// While it lives, standard input and output are the protocol's alone: what anyone prints is kept for `output` events.
class Host {
 public:
  Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  /// For a Channel, in this process or in a child.
  std::string address() const;

  /// Where the command line names no work: serves the client until its `launch`, and gives that request's `program`
  /// and `args` as a command line, in its `cwd`. Nothing if the client goes first.
  std::optional<std::vector<std::string>> await_launch() const;
  /// Says that the work is over, and answers the client until it goes.
  void finish(std::string_view report, int status) const;

 private:
  Spool state_, printed_;
  int in_, out_, error_;
};

}  // namespace lanewise::debug::dap
