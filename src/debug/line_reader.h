#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lanewise::debug {

/// Lines from a file or a pipe or, with editing, history and completion, from a terminal.
class LineReader {
 public:
  /// Both are file descriptors. Tab completes the first word from `words`.
  LineReader(int in, int out, std::string prompt, std::vector<std::string> words);
  ~LineReader();

  bool is_terminal() const { return is_terminal_; }
  /// Nothing at the end of the input, or when a signal cuts in. It reads no further than the line's end, since the
  /// rest may be a program's. A line that was not typed is echoed, so that the output reads as a dialogue.
  std::optional<std::string> read();

 private:
  class Editor;

  int in_, out_;
  bool is_terminal_;
  std::string prompt_;
  std::unique_ptr<Editor> editor_;
};

}  // namespace lanewise::debug
