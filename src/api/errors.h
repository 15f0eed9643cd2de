#pragma once

#include <string>

#include "base/error.h"
#include "lanewise.h"

struct lanewise_error {
  lanewise_status status;
  std::string message;
};

namespace lanewise::api {

/// An error with a status that the core has no exception for.
struct Failure : std::runtime_error {
  Failure(lanewise_status status, const std::string& message) : std::runtime_error(message), status(status) {}
  lanewise_status status;
};

/// The exception that is being handled, as a value.
lanewise_error* current_error() noexcept;

/// Runs the body of a C function, and returns what it throws.
lanewise_error* guarded(const auto& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception&) {
    return current_error();
  }
}

/// A parameter that must not be null.
template <class T>
T* required(T* pointer, std::string_view name) {
  if (!pointer) throw InputError("'{}' is NULL", name);
  return pointer;
}

/// A result, emptied so that it is never left stale.
template <class T>
T& result(T* pointer, std::string_view name) {
  return *required(pointer, name) = T{};
}

}  // namespace lanewise::api
