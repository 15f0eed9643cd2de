#pragma once

#include <memory>

#include "machine/memory.h"
#include "object/code_object.h"

namespace lanewise::launch {

/// A code object in device memory: its own addresses plus `base` are the device's.
struct Module {
  std::shared_ptr<const object::CodeObject> code;
  u64 base = 0;

  bool holds(u64 address) const { return address - base < code->image().size; }
};

/// Copies a code object into one new allocation, and relocates it. Throws InputError if it needs symbols that it lacks.
Module load_module(machine::Memory& memory, std::shared_ptr<const object::CodeObject> code);

}  // namespace lanewise::launch
