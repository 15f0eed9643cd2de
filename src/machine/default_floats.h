#pragma once

#include <cfenv>

namespace lanewise::machine {

/// The engines count on rounding to nearest and on denormals, whatever the program round them has set.
class DefaultFloats {
 public:
  DefaultFloats() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloats(const DefaultFloats&) = delete;
  ~DefaultFloats() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace lanewise::machine
