#pragma once

#include <string>

#include "base/descriptor.h"

namespace lanewise {

/// Tidies up if this process dies while the keeper lives, as no destructor or signal handler can after SIGKILL: it
/// removes a temporary file or folder, and ends the processes that have joined its group. It is a shell that waits for
/// a pipe from us to close. Where none can be started, nothing is tidied.
class Keeper {
 public:
  explicit Keeper(const std::string& path);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();

  /// A process group of its own, which the terminal's signals do not reach. Zero if the keeper could not start.
  pid_t group() const { return process_; }

 private:
  pid_t process_ = 0;
  Descriptor pipe_;
};

}  // namespace lanewise
