#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "jit/context.h"
#include "jit/products.h"

namespace lanewise::jit {

/// A trace's code, and what that points to.
struct Compiled {
  Trace trace;
  std::deque<interpreter::MicroOp> calls;
  std::vector<machine::LinearAccess> shown;  // to an observer
  std::map<ir::Id, ir::MatrixProduct::Stages> products;
  Entry otherwise;  // for the waves that fail its guards
  std::shared_ptr<const void> code;
  const void* settled = nullptr;  // past the countdown
};

/// How a trace is tied in.
struct Links {
  Entry& entry;
  std::function<Place&(u64 pc, u32 mode)> place;
  std::optional<u32> counter;  // in ThreadState::executions, if they are counted
};

/// Turns traces into x86 code. Any thread may use it.
class Emitter {
 public:
  explicit Emitter(const Host& host);
  ~Emitter();

  const Host& host() const { return host_; }
  /// Without `enter` if the host has neither AVX2 nor memory to execute.
  const Stubs& stubs() const { return stubs_; }
  /// Leaves `code` null if there is no room for it. `listing` gets the assembly.
  void emit(Compiled& compiled, const Links& links, std::string* listing = nullptr);

 private:
  struct Memory;
  class Assembly;

  Host host_;
  std::shared_ptr<Memory> memory_;
  std::shared_ptr<const void> stub_code_;
  Stubs stubs_;
};

}  // namespace lanewise::jit
