#pragma once

#include <llvm/Support/Error.h>

#include "base/error.h"

namespace lanewise::object {

inline void checked(llvm::Error error) {
  if (error) throw InputError("it is damaged: {}", llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  checked(result.takeError());
  return std::move(*result);
}

}  // namespace lanewise::object
