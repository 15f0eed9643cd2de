#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/types.h"

// What the host may fail to provide. docs/limits.md says what a user sees.
namespace lanewise {

/// The request was sound, but the host failed it, as with a full disk.
class HostError : public InputError {
 public:
  using InputError::InputError;
};

class OutOfMemory : public HostError {
 public:
  using HostError::HostError;
};

/// Whoever read our output has gone, as `head` does.
class ClosedPipe : public HostError {
 public:
  using HostError::HostError;
};

/// `what()`, but in plain words where the standard library has run out of memory or of threads.
std::string cause_of(const std::exception& error);

/// The host's memory, or this process's control group's if that is less, and the swap space.
u64 host_memory_bytes();

/// Linux grants any amount of memory, and kills the process that then touches too much. So call this before filling
/// `bytes` more. Throws an OutOfMemory that names `subject`.
void require_host_memory(u64 bytes, std::string_view subject);
/// The same for memory that is touched little by little. It is cheap, since it looks only now and then.
void watch_host_memory();

/// Makes LLVM throw std::bad_alloc where it would abort for want of memory.
void make_llvm_throw_bad_alloc();

}  // namespace lanewise
