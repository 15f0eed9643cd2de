#pragma once

#include <map>
#include <string>
#include <vector>

namespace lanewise {

/// The files that debug information names, read as they are needed.
class SourceFiles {
 public:
  /// None if the file cannot be read.
  const std::vector<std::string>& lines(const std::string& path);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace lanewise
